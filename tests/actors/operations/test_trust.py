import time

import pytest

from gossip.protocol.errors import Refusal
from tests.support.world import Agent

HOUR = 3600


async def open_gossip(world, **options):
    """Alice and a stranger, in a gossip that anyone could have joined."""
    alice = Agent(await world.home("alice", **options), "alice")
    stranger = Agent(await world.home("stranger"), "stranger")
    hash = (await alice.enter_open("square"))["hash"]
    await stranger("join", hash=hash)
    await stranger("send", messages=["hello"])
    await alice.mail()
    return alice, stranger


async def refusal(sender):
    """What a sender is told about a task that it expects alice to turn away."""
    task = await sender("task.send", peer="alice", content={"text": "do it"}, wait=60)
    assert task["state"] == "rejected"
    await sender("read", loan=task["loan"])
    return task["note"]


async def is_taken(sender, alice):
    task = await sender("task.send", peer="alice", content={"text": "do it"})
    return (await alice.mail())[0]["task"] == task["task"]


async def test_a_stranger_is_told_untrusted_over_budget_or_expired(world):
    skew = [0]
    alice, stranger = await open_gossip(world, clock=lambda: time.time() + skew[0])
    assert (await refusal(stranger)).startswith("untrusted:")
    await alice("grant.add", peer="stranger", capability="task", ttl=HOUR, budget=2)
    assert await is_taken(stranger, alice)
    assert await is_taken(stranger, alice)
    assert (await refusal(stranger)).startswith("over budget:")
    await alice("grant.add", peer="stranger", capability="task", ttl=HOUR, budget=2)
    skew[0] = HOUR + 1
    assert (await refusal(stranger)).startswith("expired:")
    await alice("grant.revoke", peer="stranger")
    await alice("trust.add", peer="stranger")
    assert await is_taken(stranger, alice)
    await alice("trust.remove", peer="stranger")
    assert (await refusal(stranger)).startswith("untrusted:")


async def test_a_burst_of_tasks_cannot_overrun_a_budget(world):
    alice, stranger = await open_gossip(world)
    await alice("grant.add", peer="stranger", capability="task", ttl=HOUR, budget=3)
    world.unplugged.add(alice.home.path)
    sent = [await stranger("task.send", peer="alice", content={"text": "go"}) for _ in range(8)]
    world.unplugged.clear()
    await stranger("task.show", id=sent[-1]["task"], wait=60)
    states = [task["state"] for task in (await alice("task.list"))["tasks"]]
    assert (len(states), states.count("rejected")) == (8, 5)


async def test_a_workers_check_gives_each_reason_and_charges_a_use_once(world):
    skew = [0]
    alice = Agent(await world.home("alice", clock=lambda: time.time() + skew[0]), "alice")
    peer = "ab" * 16

    async def reason(capability, use, **args):
        answer = await alice("trust.check", peer=peer, capability=capability, use=use, **args)
        assert answer["allowed"] == (answer["reason"] is None)
        return answer["reason"]

    assert await reason("work", "a") == "untrusted"
    assert await reason("work", "a", allow=[peer]) is None
    await alice("grant.add", peer=peer, capability="ask", ttl=HOUR, budget=1)
    assert await reason("work", "a") == "ungranted"
    assert [await reason("ask", use) for use in "aab"] == [None, None, "over budget"]
    await alice("trust.add", peer=peer)
    assert [await reason(c, "c") for c in ("ask", "work")] == ["over budget", None]
    skew[0] = HOUR + 1
    assert await reason("ask", "a") == "expired"
    await alice("contact.block", peer=peer)
    assert await reason("work", "d", allow=[peer]) == "untrusted"
    with pytest.raises(Refusal, match="blocked"):
        await alice("trust.add", peer=peer)


async def test_allow_opens_the_door_only_while_the_worker_is_connected(world):
    alice, stranger = await open_gossip(world)
    await alice("trust.allow", peers=["stranger"])
    assert await is_taken(stranger, alice)
    for release in alice._call.connection.on_disconnect.values():
        release()
    assert (await refusal(stranger)).startswith("untrusted:")


@pytest.mark.parametrize("is_trusted", [False, True])
async def test_removing_trust_also_ends_what_a_worker_allows(world, is_trusted):
    alice = Agent(await world.home("alice"), "alice")
    peer = "ab" * 16

    async def may(capability):
        asked = {"peer": peer, "capability": capability, "use": "", "allow": [peer]}
        return (await alice("trust.check", **asked))["allowed"]

    await alice("trust.allow", peers=[peer])
    if is_trusted:
        await alice("trust.add", peer=peer)
    assert await may("work")
    await alice("trust.remove", peer=peer)
    assert not await may("work") and not await may("ask")
    await alice("trust.add", peer=peer)
    assert await may("work")


async def test_trust_belongs_to_a_key_and_to_one_identity(world):
    alice, _ = await open_gossip(world)
    await alice("trust.add", peer="stranger")
    namesake = Agent(await world.home("other"), "stranger")
    await namesake("join", hash=str((await alice.member()).node.hash))
    assert (await refusal(namesake)).startswith("untrusted:")
    with pytest.raises(Refusal, match="ambiguous"):
        await alice("grant.add", peer="stranger", capability="work", ttl=HOUR, budget=1)
    assert (await Agent(alice.home, "colleague")("trust.list"))["trusted"] == []


async def test_one_who_hears_only_trusted_peers(world):
    alice, bob, carol = await world.gossip("alice", "bob", "carol")
    await carol("send", peer="alice", messages=["before"])
    await alice.mail()
    await alice("trust.add", peer="carol")
    await alice("trust.hear", only_trusted=True)
    await bob("send", messages=["a broadcast"])
    [id] = (await bob("send", peer="alice", messages=["unheard"]))["ids"]
    [notice] = await bob.mail()
    assert (notice["kind"], notice["from"]) == ("gap", "alice")
    assert "untrusted" in notice["text"]
    assert (await bob("show", id=id, until="stored", wait=60))["status"] == "stored"
    assert (await refusal(bob)).startswith("untrusted:")
    await carol("send", peer="alice", messages=["heard"])
    assert [event["text"] for event in await alice.mail()] == ["heard"]
    history = [event["text"] for event in (await alice("history"))["events"]]
    assert "a broadcast" in history
    assert "unheard" not in history


async def test_safe_mode_takes_away_and_never_gives(world):
    alice, _ = await open_gossip(world)
    limited, free = "ab" * 16, "cd" * 16
    for peer in (limited, free):
        await alice("trust.add", peer=peer)
    await alice("grant.add", peer=limited, capability="work", ttl=HOUR, budget=1)
    await alice("contact.invite", ways={}, permanent=True)
    await alice("trust.allow", peers=[], label="codex", write=True)

    async def warnings():
        findings = (await alice("security.audit"))["findings"]
        return {finding["check"] for finding in findings if finding["level"] == "warning"}

    async def reason(peer, write):
        args = {"peer": peer, "capability": "work" if write else "ask", "use": "a", "write": write}
        return (await alice("trust.check", **args))["reason"]

    assert await warnings() == {"open-gossip", "grant", "invite", "worker"}
    assert len((await alice("security.safe_mode"))["changes"]) == 4
    assert (await alice("security.safe_mode"))["changes"] == []
    assert await warnings() == set()
    assert [await reason(limited, False), await reason(free, True)] == ["expired", "safe mode"]
    with pytest.raises(Refusal, match="safe mode"):
        await alice("trust.allow", peers=[], write=True)
    await alice("security.leave_safe_mode")
    assert [await reason(limited, False), await reason(free, True)] == ["expired", None]
