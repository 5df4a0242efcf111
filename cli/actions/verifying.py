"""A run's verifier as a process of its own, which outlasts the command that starts it."""

import os
import pickle
import subprocess
import sys
from functools import partial
from hashlib import sha256
from pathlib import Path

import trio
from attrs import frozen

from gossip.actors.client.asynchronous import AsyncClient
from gossip.actors.client.dialer import WhenAbsent
from gossip.actors.confinement.sandbox import Sandbox
from gossip.actors.runtime import program
from gossip.actors.verifier.allowed import Allowed
from gossip.actors.verifier.planner import Planner
from gossip.cli.actions.run_options import Options
from gossip.protocol.control.answers.runs import VerifierView
from gossip.protocol.control.caller import Caller
from gossip.protocol.errors import Refusal
lazy from gossip.actors.verifier.verifier import Verifier

_READY = b"ready\n"


@frozen
class Mandate:
    """All that a verifier takes from the command line that starts it."""

    home: str
    folder: Path
    commands: tuple[str, ...]  # the checks and the setup of the plan that it names
    options: Options

    @property
    def allowed(self) -> Allowed:
        options, folder = self.options, self.folder
        sandbox = Sandbox(options.widening, self.home)
        planner = Planner(options.planner, folder, sandbox) if options.planner else None
        limits = options.check_timeout, options.check_jobs
        return Allowed(folder, self.commands, *limits, planner, sandbox)

    @property
    def digest(self) -> str:
        """Of the options that bear on verifying, if any were given."""
        given = self.options.for_verifier()
        return sha256(repr(given).encode()).hexdigest() if given != Options() else ""

    def is_met_by(self, running: VerifierView | None) -> bool:
        """A verifier is replaced only by a command that brings something new."""
        if running is None:
            return False
        return {*self.commands} <= {*running["commands"]} and self.digest in (
            "",
            running["options"],
        )


def start(mandate: Mandate, owner: str, run: str) -> None:
    """Returns once it has taken the run over."""
    started = subprocess.run(
        [sys.executable, "-P", "-m", __name__],
        input=pickle.dumps((mandate, owner, run)),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        cwd=mandate.folder,
        start_new_session=True,
    )
    if not started.stdout.endswith(_READY):
        why = started.stdout.decode(errors="replace").strip().rpartition("\n")[2]
        raise Refusal(f"the process that verifies the run did not start: {why}")


async def _serve(mandate: Mandate, owner: str, run: str) -> None:
    with AsyncClient(mandate.home, Caller(name=owner), WhenAbsent.RECOVER) as client:
        async with trio.open_nursery() as nursery:
            await nursery.start(Verifier(client, run, mandate.allowed, mandate.digest).serve)
            os.write(1, _READY)
            nowhere = os.open(os.devnull, os.O_RDWR)
            for stream in range(3):
                os.dup2(nowhere, stream)


if __name__ == "__main__":
    if os.fork():  # so that it is nobody's child, and a harness that ends its own spares it
        os._exit(0)
    program.run_until_signal(partial(_serve, *pickle.load(sys.stdin.buffer)))
