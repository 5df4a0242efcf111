"""Starting a run's temporary workers. Each ends when the run has made its member leave."""

import os
import subprocess
import sys

from gossip.actors.client import caller
from gossip.actors.client.blocking import Client
from gossip.actors.confinement.widening import Widening
from gossip.protocol.control.answers.runs import OpenedRun, WorkerToSpawn
from gossip.protocol.control.operations.runs import AwaitDue
from gossip.protocol.errors import Refusal


def start(client: Client, folder: str, run: OpenedRun, widening: Widening) -> None:
    """Returns once each is working, or has found that an earlier process of its own still is."""
    options = [*["--write"] * run["write"], *widening.words()]
    started = [(worker, _spawn(client.home, folder, worker, options)) for worker in run["crew"]]
    for worker, process in started:
        assert process.stdout
        with process.stdout as output:
            said = output.readline().decode(errors="replace")
        if said.startswith("{") or "already working" in said:
            continue
        if not client.call(AwaitDue(run=run["run"]))["ended"]:  # or it was not needed
            raise Refusal(f"the {worker['spec']} worker did not start: {said.strip()}")


def _spawn(
    home: str, folder: str, worker: WorkerToSpawn, options: list[str]
) -> subprocess.Popen[bytes]:
    harness, _, model = worker["spec"].partition(":")
    words = ["work", "--json", "--temporary", f"--as={worker['name']}", f"--harness={harness}"]
    words += [f"--model={model}", *options]
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "gossip.cli", *words],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        cwd=folder,
        env=caller.outside(os.environ) | {"GOSSIP_HOME": home},
        start_new_session=True,
    )
