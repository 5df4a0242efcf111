"""Insights: signing, sharing and finding them. Commands redact them and write the memory files."""

import math
from collections.abc import Callable
from contextlib import suppress

from attrs import frozen

from gossip.actors import addressing
from gossip.actors.calls import Call, Json
from gossip.actors.features.records import signer_view
from gossip.actors.inbox import EVENT_OVERHEAD
from gossip.actors.scopes import Feature, Home, Member
from gossip.actors.shelf import Shelf, Shelve
from gossip.actors.store import clock, insights, trust
from gossip.actors.views import OUTPUT_CAP
from gossip.protocol import pasted
from gossip.protocol.errors import Malformed, Refusal
from gossip.protocol.pasted import folded
from gossip.protocol.records import Insight, Record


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


async def _view(call: Call, me: bytes, found: _Found) -> Json:
    record, insight = found.record, found.insight
    return {
        "id": record.id,
        "topic": insight.topic,
        "text": insight.text,
        "task": insight.task or None,
        "lapses": record.lapses,
        "mine": record.key == me.hex(),
        "shared": found.gossips,
    } | await call.home.transact(signer_view, me, record)


async def learn(call: Call, *, insight: Insight) -> Json:
    """A lesson that the caller already holds is not signed again."""
    home, identity = call.home, await addressing.identity(call.home, call.caller)
    me, new = identity.key, Record.sign(identity, insight, home.clock())
    same = await _find(call, me, lambda record: (record.key, record.body) == (new.key, new.body))
    found = same[0] if same else _Found(new, insight, [])
    await home.transact(insights.keep, me, found.record, home.clock())
    return await _view(call, me, found)


async def keep(call: Call, *, record: Record) -> Json:
    """Take an insight from a file. It is held only if it is live and its key is trusted."""
    me, now = await _me(call), call.home.clock()
    view = await _view(call, me, _Found(record, record.open(Insight), []))
    if view["trusted"] and record.is_fresh(now):
        await call.home.transact(insights.keep, me, record, now)
    return view | {"live": record.is_fresh(now)}


async def get(call: Call, *, id: str) -> Json:
    me = await _me(call)
    found = await _one(call, me, id)
    return await _view(call, me, found) | {"record": found.record.write()}


async def own(call: Call) -> Json:
    me = await _me(call)
    records = await call.home.transact(insights.held, me, call.home.clock())
    return {"ids": [record.id for record in records if record.key == me.hex()]}


async def share(call: Call, *, ids: list[str]) -> Json:
    member = await call.member()
    records = [(await _one(call, member.key, id)).record for id in ids]
    if any(record.key != member.key.hex() for record in records):
        raise Refusal("only its author can share an insight")
    await member.need(Shelf).ask(Shelve(tuple(records)))
    return {"gossip": member.node.name}


async def forget(call: Call, *, id: str) -> Json:
    me = await _me(call)
    found = await _one(call, me, id)
    for member in _members(call.home, me) if found.record.key == me.hex() else ():
        await member.need(Shelf).ask(Shelve(remove=found.record.id))
    await call.home.transact(insights.forget, me, found.record.id)
    return await _view(call, me, found)


async def search(call: Call, *, words: str = "", topic: str = "", limit: int = 20) -> Json:
    """Those of trusted keys first, so that strangers cannot crowd them out; then the newest."""
    me, wanted, topic = await _me(call), folded(words).split(), "-".join(folded(topic).split())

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
    for item in found[:limit]:
        if (room := room - len(item.insight.text) - EVENT_OVERHEAD) < 0:
            break
        views.append(await _view(call, me, item))
    return {"insights": views, "remaining": len(found) - len(views)}


async def memories(call: Call, *, every: bool = False) -> Json:
    """The memory files in which something has lapsed, or every one."""
    now = await call.home.transact(clock.sure, call.home.clock())
    paths = await call.home.transact(insights.memories, await _me(call), math.inf if every else now)
    return {"paths": paths, "now": now}


async def remember(call: Call, *, path: str, due: float | None) -> Json:
    await call.home.transact(insights.set_memory, await _me(call), path, due)
    return {}


_OPERATIONS = (learn, keep, get, own, share, forget, search, memories, remember)
FEATURE = Feature(operations={f"insight.{run.__name__}": run for run in _OPERATIONS})
