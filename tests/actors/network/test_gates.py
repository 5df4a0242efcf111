import time

import pytest
import trio
from attrs import evolve

from gossip.actors.logs.membership import Enter, Membership
from gossip.actors.operations import joining
from gossip.protocol.errors import Refusal
from gossip.protocol.keys import gates
from gossip.protocol.keys.invites import Ticket, parse
from tests.support.world import Agent


@pytest.fixture
def impatient(monkeypatch):
    """For joins that are meant to find nobody."""
    monkeypatch.setattr(joining, "_LOOPBACK_WAIT", 0.5)


async def newcomer(world, name, **options):
    return Agent(await world.home(name, **options), name)


async def club(world, **options):
    alice = await newcomer(world, "alice")
    created = await alice("create", terms={"name": "club"}, invite_only=True, **options)
    return alice, created["hash"]


async def invite(agent, **options):
    return (await agent("invite.mint", **{"ttl": 3600, **options}))["invite"]


async def test_a_wrong_password_fails_before_any_packet(world):
    alice, bob = await newcomer(world, "alice"), await newcomer(world, "bob")
    hash = (await alice("create", terms={"name": "t"}, password="caf\u00e9 noir"))["hash"]
    ports = len([port for port in world.ports.values() if port.home == bob.home.path])
    with pytest.raises(Refusal, match="has a password"):
        await bob("join", hash=hash)
    with pytest.raises(Refusal, match="wrong password"):
        await bob("join", hash=hash, password="cafe noir")
    assert not bob.home.nodes
    assert len([port for port in world.ports.values() if port.home == bob.home.path]) == ports
    assert (await bob("join", hash=hash, password="cafe\u0301 noir"))["peers"] == ["alice"]


async def test_any_member_redeems_an_invite_and_the_hash_alone_gets_nowhere(world):
    alice, hash = await club(world, password="password")
    await world.stop(alice.home)
    alice = await newcomer(world, "alice")
    bob, carol, code = (
        await newcomer(world, "bob"),
        await newcomer(world, "carol"),
        await invite(alice, uses=0),
    )
    for stranger in (bob, Agent(alice.home, "neighbour")):
        with pytest.raises(Refusal, match="invite-only"):
            await stranger("join", hash=hash, password="password")
    with pytest.raises(Refusal, match="has a password"):
        await bob("join", hash=code)
    assert (await bob("join", hash=code, password="password"))["hash"] == hash
    with pytest.raises(Refusal, match="only an owner"):
        await invite(bob)
    await world.stop(alice.home)
    await carol("join", hash=code, password="password")
    await carol("send", peer="bob", messages=["let in"])
    assert (await bob.mail())[0]["text"] == "let in"


async def test_counted_and_revoked_invites(world, impatient):
    alice, _ = await club(world)
    bob, carol = await newcomer(world, "bob"), await newcomer(world, "carol")
    once, spare, revoked = await invite(alice), await invite(alice), await invite(alice, uses=0)
    await alice("invite.revoke", id=revoked)
    await bob("join", hash=once)
    with pytest.raises(Refusal, match="used up"):
        await Agent(alice.home, "dave")("join", hash=once)
    assert sorted(i["used"] for i in (await alice("invite.list"))["invites"]) == [0, 0, 1]
    await alice("send", peer="bob", messages=["in step"])
    await bob.mail()
    await world.stop(alice.home)
    with pytest.raises(Refusal, match="revoked"):
        await Agent(bob.home, "erin")("join", hash=revoked)
    with pytest.raises(Refusal, match="must be online"):
        await Agent(bob.home, "erin")("join", hash=spare)
    assert not carol.home.nodes


async def test_a_modified_client_with_an_expired_invite_is_refused_and_reads_nothing(world):
    alice, _ = await club(world)
    await alice("send", messages=["members only"])
    code = await invite(alice, ttl=60)
    alice.home.clock = lambda: time.time() + 120
    mallory = await newcomer(world, "mallory")  # by its own clock the invite is still good
    with pytest.raises(Refusal, match="a member refused: this invite has expired"):
        await mallory("join", hash=code)

    given = parse(code)
    later = Ticket(given.ticket.key, given.ticket.minted, given.ticket.expires + 10**6)
    with pytest.raises(Refusal, match="signature"):
        await mallory("join", hash=str(evolve(given, ticket=later)))

    # It skips the knock, and acts as a member with all that the invite holds.
    outside = gates.outside(given.hash, given.door, b"")
    await mallory.home.address(Membership).ask(Enter(given.hash, outside, "mallory"))
    await mallory("send", messages=["I am in"])
    with trio.move_on_after(1):
        await mallory.mail()
    assert (await mallory("peers"))["peers"] == (await alice("peers"))["peers"] == []
    assert [event["text"] for event in (await mallory("history"))["events"]] == ["I am in"]
