"""Real homes on a simulated network and clock, through restores, copies, wrong clocks and full
disks that a seed draws. `python -m tests.support.disasters FIRST LAST` runs a range of seeds.
"""

import logging
import shutil
import sys
import tempfile
from collections import Counter
from contextlib import suppress
from pathlib import Path
from random import Random
from unittest import mock

import trio
import trio.testing

from gossip.protocol.errors import Refusal

from .world import Agent, open_world

NAMES = "ann", "bob", "cy"
_DAY, _SETTLING = 86400, 150  # the second is longer than any back-off
_OPEN = "submitted", "working", "input-required"
_MOVES = {
    "worker": ("progress", "progress", "ask", "result", "result", "fail"),
    "initiator": ("answer", "revise", "approve", "cancel"),
}


class Disasters:
    def __init__(self, world, folder, seed):
        self.world, self.folder, self.random = world, folder, Random(seed)
        self.live, self.skews = {}, Counter()  # by the home's folder
        self.accepted = {}  # by text: its sender, and its addressees
        self.kept = {name: set() for name in NAMES}  # the texts that each folder has a record of
        self.counts = Counter()

    async def start(self, place):
        def clock():
            return 1.8e9 + trio.current_time() + self.skews[place]

        home = await self.world.home(place, clock=clock)
        self.live[place] = Agent(home, place.partition(".")[0])

    async def stop(self, place):
        await self.world.stop(self.live.pop(place).home)

    def copy(self, source, target):
        shutil.rmtree(self.folder / target, ignore_errors=True)
        shutil.copytree(self.folder / source, self.folder / target)
        self.kept[target] = set(self.kept[source])

    async def begin(self):
        for name in NAMES:
            await self.start(name)
        hash = (await self.live["ann"]("create", terms={"name": "test"}))["hash"]
        for name in NAMES[1:]:
            await self.live[name]("join", hash=hash)
        await trio.sleep(2)

    async def say(self, place):
        agent, text = self.live[place], f"text {self.counts['say']}"
        others = [name for name in NAMES if name != agent.name]
        peer = self.random.choice([*others, None])
        await agent("send", peer=peer, messages=[text])
        self.accepted[text] = agent.name, [peer] if peer else others
        self.kept[place].add(text)

    async def delegate(self, place):
        agent = self.live[place]
        peer = self.random.choice([name for name in NAMES if name != agent.name])
        await agent("task.send", peer=peer, content={"text": "a brief"})

    async def move(self, place):
        agent = self.live[place]
        if tasks := [t for t in (await agent("task.list"))["tasks"] if t["state"] in _OPEN]:
            task = self.random.choice(sorted(tasks, key=lambda task: task["created"]))
            verb = self.random.choice(_MOVES[task["role"]])
            await agent("task.act", id=task["task"], verb=verb, content={"text": verb})

    async def back_up(self, place):
        await self.stop(place)
        self.copy(place, f"{place.partition('.')[0]}.backup")
        await self.start(place)

    async def restore(self, place):
        if (backup := f"{place}.backup") in self.kept:
            await self.stop(place)
            self.copy(backup, place)
            await self.start(place)

    async def clone(self, place):
        if place in NAMES and (twin := f"{place}.twin") not in self.kept:
            await self.stop(place)
            self.copy(place, twin)
            await self.start(place)
            await self.start(twin)

    async def set_clock(self, place):
        await self.stop(place)
        self.skews[place] = self.random.choice([0, 0, -_DAY, _DAY / 2, _DAY, 365 * _DAY])
        await self.start(place)

    async def fill_disk(self, place):
        await self._refuse_writes(place, self.random.random() < 0.7)

    async def unplug(self, place):
        self.world.unplugged ^= {self.folder / place}

    async def _refuse_writes(self, place, on):
        await self.live[place].home.transact(lambda db: db.execute(f"PRAGMA query_only = {on:d}"))

    async def play(self, steps):
        acts = [self.say] * 7 + [self.delegate] * 2 + [self.move] * 6 + [self.back_up] * 2
        acts += [self.restore] * 2 + [self.set_clock, self.clone, self.fill_disk, self.unplug] * 1
        await self.back_up(self.random.choice(NAMES))
        for _ in range(steps):
            act = self.random.choice(acts)
            self.counts[act.__name__] += 1
            with suppress(Refusal):
                await act(self.random.choice(sorted(self.live)))
            await trio.sleep(self.random.choice([0, 0.1, 1, 3]))

    async def heal(self):
        """Each twin gets a turn alone, in which it can deliver what it had accepted."""
        self.world.unplugged.clear()
        for place in self.live:
            await self._refuse_writes(place, False)
        for twin in [place for place in self.live if place not in NAMES]:
            await self.stop(twin)
        for twin in [place for place in self.kept if place.endswith(".twin")]:
            await self.stop(original := twin.removesuffix(".twin"))
            await self.start(twin)
            await trio.sleep(_SETTLING)
            await self.stop(twin)
            await self.start(original)
        await trio.sleep(_SETTLING)

    async def check_messages(self):
        """Nothing can bring back what a restore has taken from every home that had it."""
        owed = set().union(*(texts for place, texts in self.kept.items() if "backup" not in place))
        histories = {n: (await self.live[n]("history", limit=10_000))["events"] for n in NAMES}
        owed |= {event["text"] for events in histories.values() for event in events}
        for name, events in histories.items():
            heard = Counter(event["text"] for event in events if event["from"] != name)
            for text, (sender, addressees) in self.accepted.items():
                if name in addressees:
                    allowed = (1,) if text in owed else (0, 1)
                    assert heard[text] in allowed, (
                        f"{name} has {sender}'s {text} {heard[text]} times"
                    )
                    self.counts["arrived"] += heard[text]

    async def check_tasks(self):
        """Each side does what its own record asks of it, and then they must agree."""
        for role, verb in ("worker", "result"), ("initiator", "approve"):
            for agent in self.live.values():
                for task in (await agent("task.list", limit=100))["tasks"]:
                    if task["role"] == role:
                        with suppress(Refusal):
                            await agent("task.act", id=task["task"], verb=verb)
            await trio.sleep(20)
        states = {}
        for agent in self.live.values():
            for task in (await agent("task.list", limit=100))["tasks"]:
                states.setdefault(task["task"], {})[task["role"]] = task["state"]
        for id, sides in states.items():
            assert len(set(sides.values())) == 1, f"task {id} is {sides}"
            assert not set(sides.values()) & set(_OPEN), f"task {id} is {sides}"
        self.counts["tasks"] = len(states)


async def _inline(job, *args, **_):
    return job(*args)  # while a thread ran, the simulated clock would leap


def run(seed, steps=30):
    """Raises if something that was accepted is lost or repeated. Returns what happened."""

    async def main(folder):
        async with open_world(folder) as world:
            disasters = Disasters(world, folder, seed)
            await disasters.begin()
            await disasters.play(steps)
            await disasters.heal()
            await disasters.check_messages()
            await disasters.check_tasks()
        return disasters.counts

    with tempfile.TemporaryDirectory() as folder, mock.patch("trio.to_thread.run_sync", _inline):
        return trio.run(main, Path(folder), clock=trio.testing.MockClock(autojump_threshold=0))


if __name__ == "__main__":
    logging.disable()
    totals = Counter()
    for seed in range(int(sys.argv[1]), int(sys.argv[2]) + 1):
        try:
            totals += run(seed)
        except* Exception as group:
            totals["failed"] += 1
            print(f"seed {seed}: {group.exceptions[0]!r}", flush=True)
    print(dict(totals))
    sys.exit(bool(totals["failed"]))
