"""Many supervisors in one process, on a simulated network."""

import errno
import itertools
import os
import random
import time
from contextlib import asynccontextmanager

import trio
from attrs import evolve

from gossip.actors.client.asynchronous import AsyncClient
from gossip.actors.client.dialer import WhenAbsent
from gossip.actors.control.calls import Call, ClientConnection
from gossip.actors.operations.joining import enter
from gossip.actors.scopes.scopes import Home
from gossip.actors.store import clock
from gossip.cli.host.tree import TREE
from gossip.protocol.control.caller import Caller
from gossip.protocol.keys.hash import SEED_SIZE, GossipHash, Terms


class Port:
    def __init__(self, world, home, address):
        self._world, self.home, self.address = world, home, address
        self._queue, self._arrived = [], trio.lowlevel.ParkingLot()

    def send(self, datagrams, to):
        world, port = self._world, self._world.ports.get(to)
        if port and world.connects(self.home, port.home):
            port._queue += [(d, self.address) for d in datagrams if world.random() >= world.loss]
            port._arrived.unpark_all()

    async def receive(self):
        await trio.lowlevel.checkpoint()
        while not self._queue:
            await self._arrived.park()
        received, self._queue = self._queue, []
        return received

    def close(self):
        del self._world.ports[self.address]


async def chunks_of(data):
    yield data


class Clock:
    """A home's wall clock, which a test can set wrong or move on."""

    def __init__(self, ahead=0.0):
        self.ahead = ahead

    def __call__(self):
        return time.time() + self.ahead


def live_through(db, now, seconds):
    """Show a store its clock moving on, in steps short enough for it to believe."""
    for passed in range(0, int(seconds), 12 * 3600):
        clock.sure(db, now + passed)


class Agent:
    """Calls a home's operations directly, as one identity."""

    def __init__(self, home, name):
        self.home, self.name = home, name
        self._call = Call(home, ClientConnection(None, None), Caller(name=name))

    async def __call__(self, op, /, **args):
        return await self._call.run(op, args)

    async def repeat(self, op, /, **args):
        """As a client calls that has lost the answer to an earlier try."""
        return await evolve(self._call, is_repeat=True).run(op, args)

    def client(self):
        """A client of this home's real control socket."""
        return AsyncClient(str(self.home.path), Caller(name=self.name), WhenAbsent.REFUSE)

    async def member(self):
        return await self._call.member()

    async def enter_open(self, name, *lookups):
        """Start a gossip that strangers may be in, as a topic is, but with only these lookups."""
        hash = GossipHash(os.urandom(SEED_SIZE), Terms(name, lookups, topic=True))
        return await enter(self._call, hash, wait=0)

    async def until(self, op, holds, /, **args):
        """Wait until an operation's answer satisfies a condition."""

        async def look():
            return holds(await self(op, **args))

        assert await self.home.bell.until(look, 60), await self(op, **args)

    async def sees(self, *names):
        """Wait until exactly these peers are online."""
        online = sorted(names)
        await self.until(
            "peers", lambda a: [p["name"] for p in a["peers"] if p["online"]] == online
        )

    async def mail(self, count=1):
        """Wait for so many events, other than comings and goings, and mark them read."""
        found = []
        while len(found) < count:
            answer = await self("inbox", wait=60)
            assert not answer["timed_out"], found
            found += [event for event in answer["events"] if event["kind"] != "presence"]
            await self("read", loan=answer["loan"])
        return found


class World:
    def __init__(self, folder, nursery):
        self._folder, self._nursery = folder, nursery
        self._numbers = itertools.count(40_000)
        self._lives = {}
        self.ports, self.unplugged = {}, set()  # the latter holds homes' paths
        self.apart = set()  # homes that reach each other, and no others
        self.loss, self.random = 0.0, random.Random(1).random

    def connects(self, one, other):
        return not {one, other} & self.unplugged and (one in self.apart) == (other in self.apart)

    async def home(self, name, **options):
        """Start a home, or start it again."""
        path = self._folder / name
        path.mkdir(exist_ok=True)
        home = Home(path, TREE, lambda address: self._bind(path, address), **options)
        life, ready, ended = trio.CancelScope(), trio.Event(), trio.Event()
        self._lives[path] = life, ended

        async def live():
            with life:
                await home.supervisor.run(ready.set)
            ended.set()

        self._nursery.start_soon(live)
        await ready.wait()
        return home

    async def stop(self, home):
        life, ended = self._lives.pop(home.path)
        life.cancel()
        await ended.wait()

    async def joiner(self, name, beside, config="", **options):
        """An agent with a new home, in the gossip that another is in."""
        (self._folder / name).mkdir()
        (self._folder / name / "config.toml").write_text(config)
        agent = Agent(await self.home(name, **options), name)
        await agent("join", hash=str((await beside.member()).node.hash))
        return agent

    async def gossip(self, *names):
        """Agents in one gossip, each with a home of its own."""
        agents = [Agent(await self.home(name), name) for name in names]
        hash = (await agents[0]("create", terms={"name": "test"}))["hash"]
        for agent in agents[1:]:
            await agent("join", hash=hash)
        return agents

    def _bind(self, home, address):
        address = (address[0], address[1] or next(self._numbers))
        if address in self.ports:
            raise OSError(errno.EADDRINUSE, "in use")
        self.ports[address] = Port(self, home, address)
        return self.ports[address]


@asynccontextmanager
async def open_world(folder):
    async with trio.open_nursery() as nursery:
        yield World(folder, nursery)
        nursery.cancel_scope.cancel()
