"""From a send to an idle harness's request to its model: `python -m tests.benchmarks.wakes`.

It needs root, and the harnesses from `.ci/install-harnesses`.
"""

import time
from contextlib import closing

from tests.benchmarks.rig import settle, sized, spread
from tests.e2e.test_real_harnesses import colleague, joined, until_peer
from tests.support.harness_rig import Rig
from tests.support.processes import Agents

_WAKES = sized(5, 1)


def delays(rig, harness):
    bob, name = rig.agent("bob"), f"{harness}-shop"
    bob.run("plug")
    bob.run("join")
    rig.model.script = colleague
    joined(rig, bob, harness)
    for _ in range(_WAKES):
        until_peer(bob, name, state="idle", wake="auto")
        settle(2)
        began = time.monotonic()
        bob.call("send", peer=name, messages=["hello"])
        woken = rig.model.saw(lambda r, since=began: r.time > since and "Unread" in r.said)
        yield 1000 * (woken.time - began)
        bob.mail()


if __name__ == "__main__":
    print("| Harness | Wake, ms |\n|---|--:|")
    for harness in sized(("claude", "codex", "opencode", "pi"), ["pi"]):
        with closing(Agents()) as agents, closing(Rig(agents)) as rig:
            print(f"| {harness} | {spread(list(delays(rig, harness)))} |", flush=True)
