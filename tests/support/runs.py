"""Workers, plans, and holding a worker's command at a known point."""

import json
import os
import time
from contextlib import suppress
from pathlib import Path

from tests.support.processes import PATIENCE


def work(agent, script, *options, allow="alice"):
    """A worker that is ready for tasks."""
    running = agent.start("work", "--exec", script, "--allow", allow, "--json", *options)
    assert running.json()["event"] == "ready"
    return running


def plan(agent, *subtasks, **top):
    path = Path(agent.env["HOME"], "plan.json")
    path.write_text(json.dumps({"subtasks": subtasks, **top}))
    return path


def by_id(run):
    return {subtask["id"]: subtask for subtask in run["subtasks"]}


def is_alive(pid):
    """Whether a process is still there once it has had time to end."""
    deadline = time.monotonic() + PATIENCE / 4
    while time.monotonic() < deadline:
        try:
            os.kill(pid, 0)
        except ProcessLookupError:
            return False
        with suppress(OSError):  # in a container, nobody may reap an orphan
            if ") Z " in Path(f"/proc/{pid}/stat").read_text():
                return False
        time.sleep(0.02)  # another's child cannot be awaited
    return True


class Gate:
    """`command`, in a shell script, says that it has arrived and waits to be let through."""

    def __init__(self, folder):
        self._arrivals, self._opening = folder / "arrivals", folder / "opening"
        os.mkfifo(self._arrivals)
        os.mkfifo(self._opening)
        self.command = f'echo "$GOSSIP_WORKER $$" > {self._arrivals}; read _ < {self._opening}'

    def arrival(self):
        name, pid = self._arrivals.read_text().split()
        return name, int(pid)

    def open(self):
        self._opening.write_text("\n")

    def release(self):
        self.arrival()
        self.open()
