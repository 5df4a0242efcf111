"""A plan of uneven subtasks on real workers, against the same greedy schedule with no overhead."""

import heapq
import random

from tests.benchmarks.rig import settle, sized, timed
from tests.support.runs import plan, work


def uneven(count, mean, seed=1):
    """Each subtask's seconds, from a tenth of the mean to about twice it, and its dependencies."""
    rng = random.Random(seed)
    seconds = [round(mean * rng.uniform(0.1, 1.9), 3) for _ in range(count)]
    return seconds, [rng.sample(range(n), min(n, rng.randint(0, 2))) for n in range(count)]


def ideal(seconds, after, workers):
    """Longest chain first, worked out apart from the scheduler."""
    chain = [1] * len(seconds)
    for n in reversed(range(len(seconds))):
        for earlier in after[n]:
            chain[earlier] = max(chain[earlier], chain[n] + 1)
    waiting = sorted(range(len(seconds)), key=lambda n: -chain[n])
    now, running, done = 0.0, [], set()
    while waiting or running:
        for n in [n for n in waiting if done.issuperset(after[n])][: workers - len(running)]:
            waiting.remove(n)
            heapq.heappush(running, (now + seconds[n], n))
        now, n = heapq.heappop(running)
        done.add(n)
    return now


def makespans(rig):
    """The seconds that one `gossip orchestrate` takes, start to report, and the ideal.

    Each worker has a supervisor of its own, and each subtask a check.
    """
    count, workers, mean = sized((200, 8, 1.0), (4, 2, 0.05))
    alice, *others = rig.gossip("alice", *(f"w{n}" for n in range(workers)))
    for agent in others:
        work(agent, 'read seconds; sleep "$seconds"; echo done')
    seconds, after = uneven(count, mean)
    subtasks = [
        {"id": str(n), "brief": f"{s}\n", "after": [*map(str, after[n])], "check": "grep -q done"}
        for n, s in enumerate(seconds)
    ]
    alice.trust(*others)
    path = plan(alice, *subtasks)
    settle()
    return timed(alice.run, "orchestrate", path), ideal(seconds, after, workers)
