"""Processes and figures, for every benchmark."""

import json
import os
import signal
import socket
import statistics
import subprocess
import sys
import time
import traceback
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from gossip.actors.client.blocking import Client
from gossip.protocol.control.caller import Caller
from tests.support.processes import Agent, Agents

PEERS = Path(os.environ.get("GOSSIP_PEERS", ".peers")).absolute()
_CLEARING_UP = 30  # seconds
SIZE = 256
BODY = "x" * SIZE
# The peers run faster when glibc does not map and unmap each large buffer.
_KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(1 << 30)}


def sized(full, tiny):
    """CI runs each benchmark at a tiny size, to see that it still works."""
    return tiny if os.environ.get("GOSSIP_BENCHMARKS_TINY") else full


class TimeUp(BaseException):
    """Not a `TimeoutError`, which whatever reads a socket would take for its own, and retry."""


class Installed(Agent):
    """Runs the `gossip` script, as users do."""

    def command(self, *args):
        return [str(Path(sys.executable).with_name("gossip")), *map(str, args)]

    def client(self):
        return Client(str(self.home), Caller(name=self.name))


class Rig(Agents, ExitStack):
    """One measurement's supervisors and other processes."""

    agent = Installed

    def __init__(self):
        Agents.__init__(self)
        ExitStack.__init__(self)
        self.callback(Agents.close, self)
        self._processes = []
        self.env = {"HOME": str(self.folder), "PATH": os.defpath}

    @contextmanager
    def time_limit(self, seconds):
        """Past it, the rig's processes are ended, which frees any thread that waits on one.

        The alarm repeats, since clearing up may hang too, and says where the wait was.
        """

        def expire(_, frame):
            traceback.print_stack(frame)
            for process in self._processes:
                process.kill()
            raise TimeUp(f"no result in {seconds:g} s")

        earlier = signal.signal(signal.SIGALRM, expire)
        signal.setitimer(signal.ITIMER_REAL, seconds, _CLEARING_UP)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, earlier)

    def spawn(self, command, env=None, **options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        options = {"cwd": self.folder, **pipes, **options}
        process = subprocess.Popen(map(str, command), env=env or self.env, **options)
        self._processes.append(self.enter_context(process))
        self.callback(process.kill)
        return process

    def cli(self, agent, *args, **options):
        return self.spawn(agent.command(*args), agent.env, **{"cwd": agent.cwd, **options})

    def peer(self, group, script, *args):
        python = PEERS / group / "bin" / "python" if group else sys.executable
        path = Path(__file__).parent / "peers" / f"{script}.py"
        env = self.env | (_KEEP_MEMORY if group else {})
        return Talker(self.spawn([python, path, *args], env, bufsize=-1, stderr=subprocess.DEVNULL))

    def client(self, agent):
        return self.enter_context(closing(agent.client()))


class Talker:
    """A process that speaks JSON lines."""

    def __init__(self, process):
        self.process = process

    def tell(self, **message):
        self.process.stdin.write(json.dumps(message).encode() + b"\n")
        self.process.stdin.flush()

    def hear(self):
        line = self.process.stdout.readline()
        assert line, f"{self.process.args} ended"
        return json.loads(line)

    def ask(self, **message):
        self.tell(**message)
        return self.hear()


def isolate(module):
    """Go on in a network namespace with only loopback, as several peers dial public hosts."""
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        again = [sys.executable, "-m", module, *sys.argv[1:]]
        os.execvp("unshare", ["unshare", "--map-root-user", "--net", *again])
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


def settle(seconds=0.5):
    """Let start-up work end, so that it is not timed."""
    time.sleep(sized(seconds, min(seconds, 0.1)))


def timed(action, *args, **options):
    began = time.monotonic()
    action(*args, **options)
    return time.monotonic() - began


def median_ms(samples):
    return 1000 * statistics.median(samples)


def spread(values):
    def short(value):
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"

    return f"{short(statistics.median(values))} ({short(min(values))}-{short(max(values))})"
