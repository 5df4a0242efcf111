"""The DHT actors, on the simulated network's loopback."""

import trio

from gossip.actors.store import dht as stored
from gossip.lookups.dht.node import Inspect, Mainline, Watch
from tests.support.world import Agent

KEYS = frozenset([b"k" * 20])


async def node(world, tmp_path, name, config):
    (tmp_path / name).mkdir(exist_ok=True)
    (tmp_path / name / "config.toml").write_text(config)
    home = await world.home(name)
    home.need(Mainline).nudge(Watch(lambda _: None, KEYS))
    return home


async def until(look):
    with trio.fail_after(60):
        while not await look():  # noqa: ASYNC110 - the DHT rings no bell
            await trio.sleep(0.05)


async def test_a_restart_needs_no_bootstrap_host(world, tmp_path, monkeypatch):
    monkeypatch.setattr("gossip.lookups.dht.node._FIRST_SAVE", 0.1)
    monkeypatch.setattr("gossip.lookups.dht.node._RESOLVE_AGAIN", 0.1)
    config = 'dht_bootstrap = ["127.0.0.1:6881"]'
    router = await node(world, tmp_path, "router", 'listen = "127.0.0.1:6881"\ndht_bootstrap = []')
    await node(world, tmp_path, "other", config)
    await until(lambda: _known(router))
    home = await node(world, tmp_path, "home", config)

    async def remembers_both():
        return len(await home.transact(stored.remembered, "127.0.0.1:6881")) == 2

    await until(remembers_both)
    assert not await home.transact(stored.remembered, "another network")
    await world.stop(home)
    await world.stop(router)
    home = await node(world, tmp_path, "home", config)
    await until(lambda: _known(home))


async def _known(home):
    return (await home.address(Mainline).ask(Inspect(KEYS))).nodes


async def test_public_sockets_live_only_while_a_gossip_needs_them(world, tmp_path):
    alice = Agent(await node(world, tmp_path, "alice", "dht_bootstrap = []"), "alice")

    async def sockets():
        return (await alice("status"))["addresses"][1:]

    async def closed():
        return not await sockets()

    assert await closed()
    before = []
    for _ in range(2):
        await alice("create", terms={"name": "team", "lookups": ["dht"]})
        await until(sockets)
        before.append(await sockets())
        await alice("leave")
        await until(closed)
    assert before[0] == before[1] and len(before[0]) == 2
