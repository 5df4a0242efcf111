"""Agents at work in a real repository. Their hooks run in this process, which saves its start."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from gossip.actors.client.blocking import Client
from gossip.cli import harnesses
from gossip.cli.guard import restore
from gossip.cli.harnesses import hook
from gossip.protocol.control.caller import Caller

LINES = "".join(f"line {number}\n" for number in range(40))
_IDENTITY = {
    f"GIT_{role}_{key}": "t" for role in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")
}


def sh(folder, command, check=True):
    env = {"PATH": os.environ["PATH"], "HOME": "/nonexistent", **_IDENTITY}
    done = subprocess.run(["bash", "-c", command], cwd=folder, env=env, capture_output=True)
    assert not (check and done.returncode), done
    return done.stdout.decode()


def fill(folder):
    (folder / "src").mkdir(parents=True)
    for name in ("a.txt", "b.txt", "src/c.txt"):
        (folder / name).write_text(LINES)
    sh(folder, "git init -qb main && echo build >.gitignore && git add . && git commit -qm first")
    return folder


class Refused(Exception):
    pass


class Session:
    """Each tool returns the notice that follows it, or raises the refusal that precedes it."""

    def __init__(self, agent, folder, harness="claude"):
        self.agent, self.folder, self.harness = agent, Path(folder), harness
        self.hook("start")

    def hook(self, moment, **fields):
        payload = {"session_id": self.agent.name, "cwd": str(self.folder), **fields}
        adapter = harnesses.load(self.harness)
        with Client(str(self.agent.home), Caller(name=self.agent.name)) as client:
            event = adapter.read(moment, payload)
            return hook.notice(client, adapter, event, json.dumps(payload), payload)

    def tool(self, name, given, act, **more):
        if refusal := self.hook("before", tool_name=name, tool_input=given, **more):
            raise Refused(refusal)
        act()
        return self.hook("tool", tool_name=name, tool_input=given, **more)

    def shell(self, command, **more):
        return self.tool("Bash", {"command": command}, lambda: sh(self.folder, command), **more)

    def refusal(self, command):
        """What would be said of a command, which is not run."""
        return self.hook("before", tool_name="Bash", tool_input={"command": command})

    def write(self, name, content):
        path = self.folder / name
        return self.tool("Write", {"file_path": str(path)}, lambda: path.write_text(content))

    def edit(self, name, old, new):
        path = self.folder / name
        changed = path.read_text().replace(f"{old}\n", f"{new}\n")
        return self.tool("Edit", {"file_path": str(path)}, lambda: path.write_text(changed))

    def edits(self):
        with Client(str(self.agent.home)) as client:
            return restore.current(client)

    def owners(self):
        return sorted((edit["path"], edit["who"]) for edit in self.edits()["edits"])


@pytest.fixture
def outside_a_harness(monkeypatch):
    for name in [name for name in os.environ if name.startswith("CLAUDE")]:
        monkeypatch.delenv(name)
