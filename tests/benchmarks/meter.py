"""Timing an action, and reaching a supervisor through each interface."""

import http.client
import json
import os
import random
import resource
import statistics
import time
from collections import namedtuple
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import psutil

from gossip import connect
from tests.benchmarks.exchanges import call_tool, mcp_session
from tests.benchmarks.rig import Rig, sized, timed
from tests.support.terminal import Terminal

_WORDS = [random.Random(n).randbytes(1 + n % 5).hex() for n in range(5000)]
_TRIES = sized(7, 1)
LONG = 600  # seconds

Figure = namedtuple("Figure", "shown cost")


class Meter(Rig):
    def ms(self, action, *args, tries=_TRIES, each=1):
        """The median time, and the mean processor time, of one of the `each` things in a try."""
        before = self._processor_times()
        seconds = statistics.median(timed(action, *args) for _ in range(tries))
        cost = sum(max(0, t - before.get(pid, 0)) for pid, t in self._processor_times().items())
        return Figure(1000 * seconds / each, cost / tries / each)

    def peak_mib(self):
        """Of the hungriest process that is still running."""
        texts = [Path(f"/proc/{pid}/status").read_text() for pid in self._pids()]
        peak = max(int(text.partition("VmHWM:")[2].split()[0]) for text in texts if "VmHWM" in text)
        return Figure(peak / 1024, peak)

    def _pids(self):
        """Supervisors are nobody's children."""
        homes, me = set(map(str, self.homes)), os.getpid()
        found = psutil.process_iter(["ppid", "cmdline"])
        return [
            p.pid for p in found if p.info["ppid"] == me or homes & {*(p.info["cmdline"] or ())}
        ]

    def _processor_times(self):
        times = {}
        for pid in self._pids():
            with suppress(OSError):
                times[pid] = time.clock_gettime(~pid << 3 | 2)  # Linux's clock for a process
        return times | {"ended": sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])}


def sentence(rng):
    return " ".join(rng.choices(_WORDS, k=rng.randint(2, 40)))


def tool_caller(rig, agent):
    session = mcp_session(rig, agent)

    def call(name, **arguments):
        call_tool(session, name, **arguments)
        assert not (answer := session.hear())["result"].get("isError"), answer

    return call


def http_caller(rig, listening, path):
    connection = http.client.HTTPConnection(urlsplit(listening["url"]).netloc, timeout=LONG)
    rig.callback(connection.close)
    headers = {"Authorization": f"Bearer {listening['token']}", "Content-Type": "application/json"}

    def call(method, **params):
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
        connection.request("POST", path, body.encode(), headers)
        answer = json.load(connection.getresponse())
        assert "error" not in answer, answer
        return answer

    return call


def a2a_caller(rig, agent, path):
    return http_caller(rig, agent.start("a2a", "serve", "--json").json(), path)


def open_tui(agent, pattern):
    with Terminal(agent, "top", size=(160, 50)) as top:
        top.shows(pattern)


def script(rig, agent):
    return rig.enter_context(connect(agent.name, home=agent.home))
