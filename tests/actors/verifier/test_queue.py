import random

import trio

from gossip.actors.verifier.queue import MergeQueue


async def land_all(changes, seconds, depth=16):
    """A commit is the names of the changes in it. Returns the tip, and the commits that passed."""
    queue, passed = MergeQueue("", depth), set()

    async def land(entry, name, is_good):
        async def examine(onto):
            queue.hope(entry, commit := f"{onto} {name}")
            await trio.sleep(seconds())
            passed.update([commit] * is_good)
            return onto, commit

        onto, commit = await queue.examine(entry, examine)
        assert onto == queue.tip
        queue.leave(entry, commit if is_good else onto)

    async with trio.open_nursery() as nursery:
        for name, is_good in changes.items():
            nursery.start_soon(land, queue.join(), name, is_good)
    return queue.tip, passed


async def test_sixteen_good_changes_take_as_long_as_one(autojump_clock):
    await land_all(dict.fromkeys(range(16), True), lambda: 5)
    assert trio.current_time() == 5


async def test_what_lands_is_a_commit_that_passed_with_only_good_changes_in_it(autojump_clock):
    for seed in range(40):
        rng = random.Random(seed)
        changes = {f"c{n}": rng.random() < 0.7 for n in range(rng.randint(1, 10))}
        tip, passed = await land_all(changes, rng.random, rng.randint(1, 6))
        assert tip.split() == [name for name, is_good in changes.items() if is_good]
        assert not tip or tip in passed
