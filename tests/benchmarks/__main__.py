"""gossip beside its peers, in a network namespace that has only loopback.

`python -m tests.benchmarks --install` fetches the peers, once. Then `python -m tests.benchmarks`
prints every row, or those whose names hold the words given.
"""

import argparse
import operator
import os
import statistics
import subprocess
import sys
import tomllib
from functools import partial
from pathlib import Path

from attrs import frozen

from tests.benchmarks import exchanges, footprint, git_runs, plan, stream
from tests.benchmarks.broadcast import (
    IROH,
    LIBP2P,
    gossip_delay,
    gossip_join,
    gossip_rate,
    peer_delay,
    peer_join,
    peer_rate,
)
from tests.benchmarks.rig import PEERS, Rig, TimeUp, isolate, sized, spread


@frozen
class Row:
    name: str
    ours: object
    peers: dict  # the best of them is the one compared
    target: str  # a bound on the ratio, or with no peers on our own figure

    def verdict(self, ours, peers):
        at_least, bound = self.target.startswith(">="), float(self.target[2:])
        figure = ours / (max if at_least else min)(peers, default=1)
        met = figure >= bound if at_least else figure <= bound
        return f"{figure:.2f}" if peers else "", "met" if met else "short"


def _rates(nodes, ours, theirs):
    iroh = partial(peer_rate, peer=IROH, nodes=nodes, count=theirs)
    peers = {
        "iroh-gossip flooded": iroh,
        "iroh-gossip, 24 outstanding": partial(iroh, window=24),
        "py-libp2p": partial(
            peer_rate, peer=LIBP2P, nodes=nodes, count=theirs // 2 // nodes, window=24
        ),
    }
    return (
        f"Broadcasts/s per receiver, {nodes} nodes",
        partial(gossip_rate, nodes=sized(nodes, 2), count=sized(ours, 20)),
        peers,
    )


def _streams(name, mtu, mib):
    stacks = {
        s: partial(stream.rate, stack=s, mtu=mtu, mib=sized(size, 1)) for s, size in mib.items()
    }
    return f"One QUIC stream, {name}, MiB/s", stacks.pop("gossip"), stacks


def _beside_python(name, ours, target="<=2"):
    peers = {"bare Python": footprint.bare_interpreter}
    return Row(f"{name}, whole process, ms", ours, peers, target)


_HCOM = {"hcom list": footprint.hcom_command}
_SMALL_PACKETS = {"gossip": 256, "qh3 down": 64, "qh3 up": 64, "aioquic down": 32}  # MiB

ROWS = [
    Row(*_rates(2, 100_000, 12_000), ">=6"),
    Row(*_rates(8, 30_000, 3_000), ">=8"),
    Row(
        "One-way p50 at 33/s, ms",
        gossip_delay,
        {
            "iroh-gossip": partial(peer_delay, peer=IROH),
            "py-libp2p": partial(peer_delay, peer=LIBP2P),
        },
        "<=2",
    ),
    Row(*_streams("1,500-byte MTU", 1500, _SMALL_PACKETS), ">=2"),
    Row(*_streams("against a patched qh3", 1500, {"gossip": 256, "qh3 patched": 128}), ">=2"),
    Row(*_streams("loopback's MTU", stream.LOOPBACK_MTU, {"gossip": 1024, "iroh": 512}), ">=2"),
    Row(
        "Tasks answered/s, 8 in flight",
        partial(exchanges.gossip_tasks, count=sized(3200, 16)),
        {"a2a-sdk": partial(exchanges.a2a_tasks, count=1600)},
        ">=2",
    ),
    Row("Agent to agent over MCP, ms", exchanges.gossip_mcp, {"hcom": exchanges.hcom_cli}, "<=0.5"),
    Row(
        "Agent to agent by CLI, ms",
        exchanges.gossip_cli,
        {"retalk": exchanges.retalk_cli},
        "<=0.167",
    ),
    _beside_python("gossip inbox", lambda rig: footprint.command(rig, "inbox")),
    _beside_python("gossip msg", footprint.message),
    _beside_python("gossip hook", footprint.hook, "<=1.5"),
    Row("Both hooks of a tool call, by MCP, ms", footprint.hooks_by_mcp, _HCOM, "<=1"),
    Row("Both hooks of a tool call, by a plugin, ms", footprint.hooks_by_plugin, _HCOM, "<=1"),
    _beside_python("gossip mcp until it answers", footprint.mcp_start, "<=20"),
    Row("One agent's MCP server, MiB", footprint.mcp_mib, {}, "<=42"),
    Row(
        "Join to first message, from cold, ms",
        partial(gossip_join, warm=False),
        {"py-libp2p": partial(peer_join, peer=LIBP2P)},
        "<=0.33",
    ),
    Row(
        "Join to first message, supervisor running, ms",
        partial(gossip_join, warm=True),
        {"iroh-gossip": partial(peer_join, peer=IROH)},
        "<=0.5",
    ),
    Row(
        "200 subtasks on 8 workers, times the ideal",
        lambda rig: operator.truediv(*plan.makespans(rig)),
        {},
        "<=1.02",
    ),
    Row(
        "A git subtask among 20,000 files, ms",
        git_runs.subtask_ms,
        {"git worktree add": git_runs.worktree_ms},
        "<=0.25",
    ),
    Row(
        "A git subtask among 200 files, confined, ms",
        partial(git_runs.subtask_ms, files=200, confined=True),
        {"a shell loop": partial(git_runs.loop_ms, files=200)},
        "<=2",
    ),
    Row("What the sandbox adds to a turn, ms", git_runs.sandbox_ms, {}, "<=50"),
    Row("16 subtasks with a 5 s check, times those in a row", git_runs.slow_checks, {}, "<=0.333"),
    Row("Bytes to a remote git worker, times the changes", git_runs.bytes_sent, {}, "<=1.5"),
    Row("Idle with ten members, MiB", footprint.idle_mib, {}, "<=60"),
    Row("Idle with ten members, % of a core", footprint.idle_percent, {}, "<=0.1"),
]


def measure(row, runs, alone, limit):
    """Prints a row, and says whether every contender gave its figures."""
    contenders = {"gossip": row.ours, **({} if alone else row.peers)}
    figures = {name: [] for name in contenders}
    for _ in range(runs):  # interleaved, so that the machine's drift falls on all alike
        for name, run in contenders.items():
            try:
                with (rig := Rig()).time_limit(limit), rig:
                    figures[name].append(run(rig))
            except (TimeUp, TimeoutError, AssertionError) as error:
                print(f"| {row.name} | | {name}: {error} | | failed |", flush=True)
                return False
    ours = figures.pop("gossip")
    ratio, verdict = row.verdict(
        statistics.median(ours), [*map(statistics.median, figures.values())]
    )
    peers = "; ".join(f"{name} {spread(values)}" for name, values in figures.items())
    target = "" if alone else f"{row.target}: {verdict}"
    print(f"| {row.name} | {spread(ours)} | {peers} | {ratio} | {target} |", flush=True)
    return True


def install():
    groups = tomllib.loads(Path("pyproject.toml").read_text())["tool"]["gossip"]["benchmark-peers"]
    for group, packages in groups.items():
        # libp2p's coincurve builds on no later Python. The variable is for those who use pyenv.
        python = "python3.13" if group == "libp2p" else sys.executable
        venv = [python, "-m", "venv", "--clear", PEERS / group]
        subprocess.run(venv, check=True, env=os.environ | {"PYENV_VERSION": "3.13"})
        subprocess.run([PEERS / group / "bin" / "pip", "install", "-q", *packages], check=True)


def main():
    parser = argparse.ArgumentParser("python -m tests.benchmarks", description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--alone", action="store_true", help="without the peers")
    parser.add_argument("--install", action="store_true")
    parser.add_argument("--limit", type=float, default=180, help="seconds for one measurement")
    args = parser.parse_args()
    if args.install:
        sys.exit(install())
    isolate("tests.benchmarks")
    print("| | gossip | Peers | Ratio | Target |\n|---|--:|---|--:|---|")
    chosen = [row for row in ROWS if any(word in row.name for word in args.words or [""])]
    passed = [measure(row, args.runs, args.alone, args.limit) for row in chosen]
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
