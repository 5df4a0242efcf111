"""Real supervisors, driven through the `gossip` command."""

import json
import os
import queue
import re
import shutil
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import psutil
import pytest

from gossip.actors.client import launcher
from gossip.actors.client.blocking import Client
from gossip.actors.client.dialer import WhenAbsent
from gossip.protocol.control.caller import Caller
from tests.support.operations import operation

GOSSIP = [sys.executable, "-P", "-m", "gossip.cli"]
AS_MACOS = {"PYTHONPATH": str(Path(__file__).with_name("macos"))}
PATIENCE = 60  # only a failing test waits this long


class Running:
    """A command that is still going, whose output can be awaited a line at a time."""

    def __init__(self, process):
        self.process, self._lines = process, queue.Queue()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        with self.process.stdout as output:
            for line in output:
                self._lines.put(line.decode())
        self._lines.put(None)

    def line(self):
        line = self._lines.get(timeout=PATIENCE)
        assert line is not None, f"it ended with status {self.process.wait()}"
        return line

    def json(self):
        return json.loads(self.line())

    def rest(self):
        """The lines that are left once it has ended."""
        self.process.wait(PATIENCE)
        return list(iter(lambda: self._lines.get(timeout=PATIENCE), None))

    def end(self):
        self.process.terminate()
        try:
            self.process.wait(10)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        self._reader.join(10)
        if self.process.stdin:
            self.process.stdin.close()


class Agent:
    """One identity under one GOSSIP_HOME. `prefix` runs its commands in, say, a namespace."""

    def __init__(self, agents, name, home, prefix=()):
        self._agents, self.name, self.home, self.prefix = agents, name, home, list(prefix)
        self.cwd = agents.folder
        self.env = {
            "PATH": f"{Path(sys.executable).parent}:{os.defpath}:/usr/sbin:/usr/local/bin",
            "HOME": str(agents.folder),
            "LANG": "C.UTF-8",
            "GOSSIP_HOME": str(home),
            "GOSSIP_AS": name,
            **(AS_MACOS if os.environ.get("GOSSIP_TEST_AS_MACOS") else {}),
        }

    def command(self, *args):
        return [*self.prefix, *GOSSIP, *map(str, args)]

    def run(self, *args, stdin=b"", status=0):
        """Returns stdout, or for a failure stderr."""
        done = subprocess.run(
            self.command(*args),
            input=stdin.encode() if isinstance(stdin, str) else stdin,
            capture_output=True,
            env=self.env,
            cwd=self.cwd,
            timeout=2 * PATIENCE,
        )
        assert not re.search(b"Traceback|internal error", done.stderr), done.stderr.decode()
        assert done.returncode == status, (done.returncode, done.stdout, done.stderr)
        return (done.stderr if status in (1, 2) else done.stdout).decode()

    def json(self, *args, **options):
        return json.loads(self.run(*args, "--json", **options))

    def task(self, *args):
        """A task command that waits. It must exit 1 if, and only if, the task has gone wrong."""
        running = self.start("task", *args, "--wait", PATIENCE, "--json")
        [task] = map(json.loads, running.rest())
        assert running.process.returncode == (task["state"] in ("failed", "rejected")), task
        return task

    def refused(self, *args, **options):
        return self.run(*args, status=1, **options)

    def start(self, *args, **options):
        options = {"stdin": subprocess.PIPE, "env": self.env, "cwd": self.cwd, **options}
        process = subprocess.Popen(self.command(*args), stdout=subprocess.PIPE, **options)
        self._agents.running.append(Running(process))
        return self._agents.running[-1]

    def call(self, op, /, **args):
        """One operation of a running supervisor, without the cost of a process."""
        with Client(str(self.home), Caller(name=self.name), WhenAbsent.REFUSE) as client:
            return client.call(operation(op, **args))

    def mail(self, count=1):
        """Wait for so many events, other than comings and goings."""
        found = []
        while len(found) < count:
            events = self.json("inbox", "--wait", PATIENCE)["events"]
            found += [event for event in events if event["kind"] != "presence"]
        return found

    def trust(self, *others):
        """So that its runs choose them, though they are on other machines."""
        for other in others:
            self.call("trust.add", peer=other.name)

    def configure(self, text=""):
        self.home.mkdir(0o700, parents=True, exist_ok=True)
        (self.home / "config.toml").write_text(f"{self._agents.settings}{text}")

    def kill(self):
        """`kill -9` its supervisor."""
        supervisor = psutil.Process(self.call("status")["pid"])
        # In a pid namespace, the pid that it reports would be another process's out here.
        assert str(self.home) in [*supervisor.cmdline(), supervisor.environ().get("GOSSIP_HOME")]
        with launcher.ending(str(self.home)):
            supervisor.kill()


class Agents:
    agent = Agent
    settings = "unconfined = true\n"  # so that the quick tests need no bubblewrap

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="gossip-test-"))
        self.homes, self.running = set(), []
        self.expect_crashes = False

    def __call__(self, name, beside=None, home=None, prefix=()):
        """An agent with a supervisor of its own, or sharing that of the one it is `beside`."""
        home = beside.home if beside else home or self.folder / f"home-{len(self.homes)}"
        self.homes.add(home)
        return self.agent(self, name, home, beside.prefix if beside else prefix)

    def gossip(self, *names, together=False):
        """Agents that have all joined one gossip. `together`, they share a supervisor."""
        first = self(names[0])
        first.configure()
        hash = first.json("create", "test")["hash"]
        others = [self(name, beside=first if together else None) for name in names[1:]]
        for agent in others:
            agent.configure()
            agent.run("join", hash)
        return [first, *others]

    def close(self):
        for running in self.running:
            running.end()
        logs = ""
        for home in self.homes:
            Client(str(home)).stop()
            if (home / "supervisor.log").exists():
                logs += (home / "supervisor.log").read_text()
        shutil.rmtree(self.folder)
        assert self.expect_crashes or "Traceback" not in logs, logs


@pytest.fixture
def agents():
    """Makes agents. Afterwards it stops their supervisors, and fails if any actor crashed."""
    agents = Agents()
    yield agents
    agents.close()
