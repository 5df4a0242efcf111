"""Insights: signing, sharing and finding them. Commands redact them and write the memory files."""

import math
from collections.abc import Callable
from contextlib import suppress

from attrs import frozen

from gossip.actors.control import addressing
from gossip.actors.control.calls import Call
from gossip.actors.control.handlers import handles
from gossip.actors.knowledge.shared_insights import ChangeShared, SharedInsights
from gossip.actors.mail.inbox import EVENT_OVERHEAD
from gossip.actors.mail.views import OUTPUT_CAP
from gossip.actors.operations.signing import signer_view
from gossip.actors.scopes.scopes import Home, Member
from gossip.actors.store import clock, insights, trust
from gossip.protocol import pasted
from gossip.protocol.control.answers.insights import (
    InsightIds,
    InsightList,
    InsightView,
    Memories,
    SharedIn,
)
from gossip.protocol.control.operations.insights import (
    ForgetInsight,
    GetInsight,
    KeepInsight,
    LearnInsight,
    ListMemories,
    ListOwnInsights,
    RememberMemory,
    SearchInsights,
    ShareInsights,
)
from gossip.protocol.errors import Malformed, Refusal
from gossip.protocol.keys.records import Insight, Record
from gossip.protocol.pasted import folded


@frozen
class _Found:
    record: Record
    insight: Insight
    gossips: list[str]  # those that it is shared in


async def _me(call: Call) -> bytes:
    return (await addressing.identity(call.home, call.caller)).key


def _members(home: Home, me: bytes, gossip: str = "") -> list[Member]:
    nodes = [node for node in home.nodes.values() if me in node.members]
    return [node.members[me] for node in nodes if not gossip or addressing.is_meant(node, gossip)]


async def _find(call: Call, me: bytes, wanted: Callable[[Record], bool]) -> list[_Found]:
    """Live insights whose signatures hold. An author is read at a time, so mail is not held up."""
    home, now = call.home, call.home.clock()
    found: dict[str, _Found] = {}

    def take(records: list[Record], *gossip: str) -> None:
        for record in filter(wanted, records):
            with suppress(Malformed):
                new = _Found(record, record.open(Insight), [])
                found.setdefault(record.id, new).gossips.extend(gossip)

    take(await home.transact(insights.held, me, now))
    for node in (member.node for member in _members(home, me, call.caller.gossip)):
        for author in await home.transact(insights.sharers, node.row, me):
            take(await home.transact(insights.shared, node.row, author, now), node.name)
    return list(found.values())


async def _one(call: Call, me: bytes, id: str) -> _Found:
    prefix = pasted.unwrap(id)
    found = await _find(call, me, lambda record: record.id.startswith(prefix)) if prefix else []
    absent = f"there is no insight {id[:64]!r}, or it lapsed; see `gossip insight list`"
    return pasted.only(found, prefix, absent)


async def _view(call: Call, me: bytes, found: _Found) -> InsightView:
    record, insight = found.record, found.insight
    signer = await call.home.transact(signer_view, me, record)
    return {
        "id": record.id,
        "topic": insight.topic,
        "text": insight.text,
        "task": insight.task or None,
        "lapses": record.lapses,
        "mine": record.key == me.hex(),
        "shared": found.gossips,
        "from": signer["from"],
        "fingerprint": signer["fingerprint"],
        "trusted": signer["trusted"],
        "issued": signer["issued"],
    }


@handles(LearnInsight)
async def learn(call: Call, request: LearnInsight) -> InsightView:
    home, identity = call.home, await addressing.identity(call.home, call.caller)
    me, new = identity.key, Record.sign(identity, request.insight, home.clock())
    same = await _find(call, me, lambda record: (record.key, record.body) == (new.key, new.body))
    found = same[0] if same else _Found(new, request.insight, [])
    await home.transact(insights.keep, me, found.record, home.clock())
    return await _view(call, me, found)


@handles(KeepInsight)
async def keep(call: Call, request: KeepInsight) -> InsightView:
    record = request.record
    me, now = await _me(call), call.home.clock()
    view = await _view(call, me, _Found(record, record.open(Insight), []))
    if view["trusted"] and record.is_fresh(now):
        await call.home.transact(insights.keep, me, record, now)
    return view | {"live": record.is_fresh(now)}


@handles(GetInsight)
async def get(call: Call, request: GetInsight) -> InsightView:
    me = await _me(call)
    found = await _one(call, me, request.id)
    return await _view(call, me, found) | {"record": found.record.write()}


@handles(ListOwnInsights)
async def own(call: Call, _: ListOwnInsights) -> InsightIds:
    me = await _me(call)
    records = await call.home.transact(insights.held, me, call.home.clock())
    return {"ids": [record.id for record in records if record.key == me.hex()]}


@handles(ShareInsights)
async def share(call: Call, request: ShareInsights) -> SharedIn:
    member = await call.member()
    records = [(await _one(call, member.key, id)).record for id in request.ids]
    if any(record.key != member.key.hex() for record in records):
        raise Refusal("only its author can share an insight")
    await member.need(SharedInsights).ask(ChangeShared(tuple(records)))
    return {"gossip": member.node.name}


@handles(ForgetInsight)
async def forget(call: Call, request: ForgetInsight) -> InsightView:
    me = await _me(call)
    found = await _one(call, me, request.id)
    for member in _members(call.home, me) if found.record.key == me.hex() else ():
        await member.need(SharedInsights).ask(ChangeShared(remove=found.record.id))
    await call.home.transact(insights.forget, me, found.record.id)
    return await _view(call, me, found)


@handles(SearchInsights)
async def search(call: Call, request: SearchInsights) -> InsightList:
    topic = request.topic
    me, wanted, topic = (
        await _me(call),
        folded(request.words).split(),
        "-".join(folded(topic).split()),
    )

    def matches(record: Record) -> bool:
        its_topic = folded(record.body.get("topic"))
        text = f"{its_topic} {folded(record.body.get('text'))}"
        return topic in ("", its_topic) and all(word in text for word in wanted)

    found = await _find(call, me, matches)
    keys = {item.record.key for item in found}
    trusted = await call.home.transact(
        lambda db: {key for key in keys if trust.trusted(db, me, bytes.fromhex(key))}
    )
    found.sort(key=lambda item: (item.record.key not in trusted, -item.record.issued))
    views, room = [], OUTPUT_CAP
    for item in found[: request.limit]:
        if (room := room - len(item.insight.text) - EVENT_OVERHEAD) < 0:
            break
        views.append(await _view(call, me, item))
    return {"insights": views, "remaining": len(found) - len(views)}


@handles(ListMemories)
async def memories(call: Call, request: ListMemories) -> Memories:
    now = await call.home.transact(clock.sure, call.home.clock())
    paths = await call.home.transact(
        insights.memories, await _me(call), math.inf if request.every else now
    )
    return {"paths": paths, "now": now}


@handles(RememberMemory)
async def remember(call: Call, request: RememberMemory) -> None:
    await call.home.transact(insights.set_memory, await _me(call), request.path, request.due)
