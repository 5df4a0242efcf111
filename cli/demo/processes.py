"""Real `gossip` processes in a temporary folder, none of which outlives it."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any

import trio
from attrs import frozen

from gossip.actors.client import caller
from gossip.actors.client.asynchronous import AsyncClient
from gossip.actors.client.dialer import WhenAbsent
from gossip.cli.tui.feed import call, follow
from gossip.protocol.control.answers.peers import PeerView
from gossip.protocol.control.answers.watch import Sections
from gossip.protocol.control.caller import Caller
from gossip.protocol.control.operation import Operation
from gossip.protocol.control.operations.inbox import ConfirmRead, ReadInbox
from gossip.protocol.errors import Refusal

type Json = dict[str, Any]

_GRACE = 5.0
# It leads their process group, and clears up if we are killed: our end of its stdin then closes.
_GUARD = "trap '' TERM; read _; kill -TERM 0; sleep 1; rm -rf \"$0\"; kill -KILL 0"


@frozen
class Agent:
    name: str
    home: Path

    async def call[R](self, request: Operation[R]) -> R:
        return await call(str(self.home), Caller(name=self.name), request)

    async def await_peers(self, is_ready: Callable[[dict[str, PeerView]], bool]) -> None:
        """Wait until this home's roster, by name, meets a condition."""

        def hear(news: Sections, _: str) -> None:
            if "peers" in news and is_ready({peer["name"]: peer for peer in news["peers"]}):
                waiting.cancel()

        with trio.CancelScope() as waiting:
            await follow(str(self.home), Caller(), "", hear)

    async def read(self, id: str) -> None:
        """Read the inbox until a message has come."""

        with AsyncClient(str(self.home), Caller(name=self.name), WhenAbsent.REFUSE) as client:
            seen: list[str] = []
            while id not in seen:
                mail = await client.call(ReadInbox(wait=_GRACE))
                await client.call(ConfirmRead(loan=mail["loan"]))
                seen = [event["id"] for event in mail["events"]]


@frozen
class Running:
    process: trio.Process
    errors: Path

    async def first_line(self) -> Json:
        assert self.process.stdout
        line = b""
        while b"\n" not in line:
            if not (more := await self.process.stdout.receive_some()):
                said = (await trio.Path(self.errors).read_text(errors="replace")).strip()
                raise Refusal(f"a process of the demo ended early: {said or 'it said nothing'}")
            line += more
        answer: Json = json.loads(line.partition(b"\n")[0])
        return answer


class Processes:
    def __init__(self, folder: Path, group: int, endings: AsyncExitStack) -> None:
        self.folder, self._group, self._endings = folder, group, endings
        self.repository = folder / "textkit"
        self.repository.mkdir()

    @property
    def environment(self) -> dict[str, str]:
        """None of the user's own settings or caches, and this Python for the checks."""
        path = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
        given = caller.outside(os.environ).items()
        kept = {key: value for key, value in given if not key.startswith(("GIT_", "XDG_"))}
        return kept | {"HOME": str(self.folder), "TMPDIR": str(self.folder), "PATH": path}

    async def git(self, *words: str) -> str:
        ended = await trio.run_process(
            ["git", *words],
            cwd=self.repository,
            env=self.environment,
            capture_stdout=True,
            capture_stderr=True,
            check=False,
        )
        if ended.returncode:
            raise Refusal(f"git {words[0]} failed: {ended.stderr.decode(errors='replace').strip()}")
        return ended.stdout.decode()

    async def start(self, agent: Agent, *words: str) -> Running:
        """Run `gossip WORDS --json`. It is out of Ctrl-C's reach, so we choose when it ends."""
        ours = {"GOSSIP_HOME": str(agent.home), "GOSSIP_AS": agent.name}
        with (
            tempfile.NamedTemporaryFile(dir=self.folder, delete=False) as errors,
            trio.CancelScope(shield=True),
        ):
            process = await trio.lowlevel.open_process(
                [sys.executable, "-P", "-m", "gossip.cli", *words, "--json"],
                stdin=DEVNULL,
                stdout=PIPE,
                stderr=errors,
                cwd=self.repository,
                env=self.environment | ours,
                process_group=self._group,
            )
            self._endings.push_async_callback(_end, process)
        return Running(process, Path(errors.name))


@asynccontextmanager
async def open_processes() -> AsyncIterator[Processes]:
    """Processes end last first, so that none sees its supervisor go and starts another."""
    with tempfile.TemporaryDirectory(prefix="gossip-demo-") as folder:
        async with AsyncExitStack() as endings:
            guard = subprocess.Popen(  # noqa: ASYNC220 - no cancellation may come between
                ["/bin/sh", "-c", _GUARD, folder], stdin=PIPE, stdout=DEVNULL, process_group=0
            )
            endings.enter_context(guard)
            endings.callback(guard.kill)
            yield Processes(Path(folder), guard.pid, endings)


async def _end(process: trio.Process) -> None:
    assert process.stdout
    with trio.CancelScope(shield=True):
        process.terminate()
        with trio.move_on_after(_GRACE):
            await process.wait()
        process.kill()
        await process.wait()
        await process.stdout.aclose()
