"""Sending broadcasts and direct messages."""

from gossip.actors.calls import Call, Json
from gossip.actors.content import Content, message_of
from gossip.actors.scopes import Feature, Member
from gossip.actors.store import notices
from gossip.actors.store.roster import Peer
from gossip.actors.topic import Publish, Topic
from gossip.protocol.a2a import Part
from gossip.protocol.entries import Entry, Kind
from gossip.protocol.errors import Refusal
from gossip.protocol.log import EVERYONE
from gossip.protocol.wakes import Lane

BROADCAST, MSG = Kind("broadcast", direct=False), Kind("msg", direct=True)


async def send(call: Call, *, peer: str | None = None, messages: list[str | Content]) -> Json:
    """Commit messages to one peer, or to everyone. With none, this only checks the addressee."""
    member, to = await call.addressee(peer) if peer is not None else (await call.member(), None)
    if to and to.key == member.key:
        raise Refusal(f"you are {member.name}; see `gossip peers` for whom you can write to")
    kind = (MSG if to else BROADCAST).name
    entries = [
        Entry(kind, message_of([Part(m)] if isinstance(m, str) else m.parts(call.home)))
        for m in messages
    ]
    # Asked first, or the message that spends the last wake would look held.
    held = to is not None and await wake_is_held(member, to, Lane.CHAT)
    publish = Publish(member, to.key if to else EVERYONE, entries)
    ids = await member.node.address(Topic).ask(publish) if entries else []
    # Committing mail for a member of this same node is storing it.
    status = "stored" if to and to.key in member.node.members else "queued"
    sent = {"ids": ids, "status": status, "to": to and to.name, "gossip": member.node.name}
    return sent | {"held": True} if held else sent


async def wake_is_held(member: Member, to: Peer, lane: Lane) -> bool:
    return (await member.transact(notices.holds, member.node.row, to.key)).cover(member.key, lane)


FEATURE = Feature(operations={"send": send}, kinds=(BROADCAST, MSG))
