"""Ten supervisors under traffic and churn: `python -m tests.benchmarks.soak [MINUTES]`.

Retention is cut to two minutes, so that the run is many windows long. The first four supervisors
are never restarted, and theirs are the figures printed.
"""

import itertools
import os
import random
import sys
import time
from contextlib import suppress

import psutil

from gossip.protocol.errors import Refusal
from tests.benchmarks.rig import Rig, isolate, sized

_STEADY, _PACE, _CHURN = 4, 0.2, sized(20, 1)


def act(agent, peer, rng):
    for event in (mail := agent.call("inbox", stream=True))["events"]:
        with suppress(Refusal):
            if event.get("verb") in ("send", "result"):
                verb = "result" if event["verb"] == "send" else "approve"
                agent.call(
                    "task.act", id=event["task"], verb=verb, content={"text": "ok"}, wait=1e-3
                )
    agent.call("read", loan=mail["loan"])
    text = os.urandom(rng.randint(10, 500)).hex()
    op, args = rng.choice([
        ("send", {"messages": [text]}),
        ("send", {"messages": [text], "peer": peer.name}),
        ("task.send", {"content": {"text": text}, "peer": peer.name}),
        ("document.merge", {"name": "state", "patch": {str(rng.randrange(50)): text}}),
    ])  # fmt: skip
    with suppress(Refusal):  # the peer has just left
        agent.call(op, **args)


def figures(agents):
    processes = [psutil.Process(agent.call("status")["pid"]) for agent in agents]
    stored = [sum(f.stat().st_size for f in agent.home.glob("gossip.db*")) for agent in agents]
    memory = max(process.memory_info().rss for process in processes)
    files = max(process.num_fds() for process in processes)
    return f"{memory / 2**20:.1f} | {files} | {max(stored) / 2**20:.1f}"


def main():
    isolate("tests.benchmarks.soak")
    minutes, rng = float(sys.argv[1]) if sys.argv[1:] else 30, random.Random(1)
    with Rig() as rig:
        agents = [rig(f"n{number}") for number in range(sized(10, _STEADY + 1))]
        for agent in agents:
            agent.configure(f"retention_days = {2 / 1440}")
        hash = agents[0].json("create")["hash"]
        for agent in agents[1:]:
            agent.run("join", hash)
        print(
            "| Minute | Sends | Memory, MiB | Open files | Database, MiB |\n|--:|--:|--:|--:|--:|"
        )
        began, churned, reported = time.monotonic(), 0, 0
        for sends in itertools.count(1):
            act(*rng.sample(agents, 2), rng)
            time.sleep(_PACE)
            if (elapsed := time.monotonic() - began) > churned + _CHURN:
                churned, victim = elapsed, rng.choice(agents[_STEADY:])
                rng.choice(
                    [
                        victim.kill,
                        lambda v=victim: v.run("stop"),
                        lambda v=victim: v.run("leave", "--force"),
                    ]
                )()
                victim.run("join", hash)
            if elapsed / 60 >= (reported + 1) * minutes / 10:
                reported += 1
                print(
                    f"| {elapsed / 60:.0f} | {sends:,} | {figures(agents[:_STEADY])} |", flush=True
                )
                if reported == 10:
                    break


if __name__ == "__main__":
    main()
