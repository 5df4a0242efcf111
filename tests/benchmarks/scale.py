"""The large runs: `python -m tests.benchmarks.scale RUN [--nodes N] [--seed S]`.

`processes` starts real supervisors on loopback. The others are simulated, and a seed replays one.
"""

import argparse
import json
import time

from tests.support import scenarios
from tests.support.processes import PATIENCE, Agents


def _seconds_until(condition):
    began = time.monotonic()
    while not condition():
        assert time.monotonic() - began < 2 * PATIENCE
        time.sleep(0.25)
    return round(time.monotonic() - began, 1)


def processes(_, count):
    agents = Agents()

    def all_see(online):
        seen = (agent.call("peers")["peers"] for agent in members)
        return all(sum(peer["online"] for peer in peers) == online for peers in seen)

    try:
        members = agents.gossip(*(f"agent{number}" for number in range(count)))
        figures = {"all_see_all_s": _seconds_until(lambda: all_see(count - 1))}
        for number, agent in enumerate(members):
            agent.call("send", messages=["to all"])
            agent.call("send", peer=members[number - count // 2].name, messages=["to one"])
        figures["deliveries"] = sum(len(agent.mail(count)) for agent in members)
        nodes = members[0].call("topology")["nodes"]
        figures["most_neighbours"] = max(len(node["neighbours"]) for node in nodes)
        figures["farthest_hops"] = nodes[-1]["hops"]
        members.pop(0).kill()
        return figures | {"crash_seen_s": _seconds_until(lambda: all_see(count - 2))}
    finally:
        agents.close()


RUNS = {
    "processes": (processes, 64),
    "churn": (scenarios.churn, 1000),
    "spread": (scenarios.spread, 100),
    "calm": (scenarios.calm, 1000),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", choices=RUNS)
    parser.add_argument("--nodes", type=int)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    run, nodes = RUNS[args.run]
    print(json.dumps(run(args.seed, args.nodes or nodes)))


if __name__ == "__main__":
    main()
