"""A crashed actor loses nothing that was accepted, and repeats nothing."""

import pytest
import trio

from gossip.protocol.errors import Unavailable


def paths(actors, above=()):
    for actor in actors:
        yield (*above, actor.name)
        yield from paths(actor.children, (*above, actor.name))


async def insist(agent, op, **args):
    """A request that met a crash fails; one that only reads may simply be made again."""
    while True:
        try:
            return await agent(op, **args)
        except Unavailable:
            await trio.lowlevel.checkpoint()


@pytest.mark.system
@pytest.mark.parametrize("side", [0, 1], ids=["sender", "receiver"])
async def test_crashing_each_actor_in_turn_mid_traffic(world, side):
    alice, bob = agents = await world.gossip("alice", "bob")
    supervisor = agents[side].home.supervisor
    accepted, heard, crashed = [], [], trio.Event()

    async def talk():
        number = 0
        while not crashed.is_set():
            number += 1
            peer = {"peer": "bob"} if number % 2 else {}
            try:
                await alice("send", messages=[str(number)], **peer)
                accepted.append(number)
                if number % 5 == 0:
                    await alice("task.send", peer="bob", content={"text": f"{number}.5"})
                    accepted.append(number + 0.5)
            except Unavailable:
                pass

    async def listen():
        while True:
            answer = await insist(bob, "inbox", wait=60)
            heard.extend(e for e in answer["events"] if e["kind"] != "presence")
            await insist(bob, "read", loan=answer["loan"])
            bob.home.bell.ring()

    async def caught_up():
        wanted = set(accepted)

        async def look():
            return wanted <= {float(event["text"]) for event in heard}

        assert await bob.home.bell.until(look, 30)

    async def talks_on():
        before = len(accepted)

        async def look():
            return len(accepted) > before + 5

        assert await alice.home.bell.until(look, 30)

    async with trio.open_nursery() as nursery:
        nursery.start_soon(talk)
        nursery.start_soon(listen)
        await talks_on()
        victims = list(paths(supervisor.health()))
        for path in victims:
            supervisor.crash(*path)
            await talks_on()
            await caught_up()
        crashed.set()
        await caught_up()
        nursery.cancel_scope.cancel()

    assert {"store", "quic", "topic", "mesh", "inbox", "tasks"} <= {path[-1] for path in victims}
    assert all(actor.restarts or not actor.running for actor in supervisor.health())
    for kind in ("msg", "broadcast", "task"):
        numbers = [float(event["text"]) for event in heard if event["kind"] == kind]
        assert numbers and numbers == sorted(set(numbers))
