"""Sending broadcasts and direct messages."""

from gossip.actors.control import callers
from gossip.actors.control.calls import Call
from gossip.actors.control.handlers import handles
from gossip.actors.logs.content import message_of, parts_of
from gossip.actors.logs.topic import Publish, Topic
from gossip.actors.scopes.scopes import Member
from gossip.actors.store import notices
from gossip.actors.store.roster import Peer
from gossip.protocol.a2a import Part
from gossip.protocol.control.answers.chat import SentBatch
from gossip.protocol.control.operations.chat import SendMessages
from gossip.protocol.control.wakes import Lane
from gossip.protocol.errors import Refusal
from gossip.protocol.logs.entries import Entry, Kind
from gossip.protocol.logs.log import EVERYONE

BROADCAST, MSG = Kind("broadcast", direct=False), Kind("msg", direct=True)


@handles(SendMessages)
async def send(call: Call, request: SendMessages) -> SentBatch:
    peer = request.peer
    member, to = await call.addressee(peer) if peer is not None else (await call.member(), None)
    if to and to.key == member.key:
        shells = f" {callers.ONE_NAME}" * callers.is_plain_shell(call.caller)
        raise Refusal(f"you are {member.name}; `gossip peers` shows whom you can write to.{shells}")
    kind = (MSG if to else BROADCAST).name
    entries = [
        Entry(kind, message_of([Part(m)] if isinstance(m, str) else parts_of(call.home, m)))
        for m in request.messages
    ]
    # Asked first, or the message that spends the last wake would look held.
    held = to is not None and await wake_is_held(member, to, Lane.CHAT)
    publish = Publish(member, to.key if to else EVERYONE, entries)
    ids = await member.node.address(Topic).ask(publish) if entries else []
    # Committing mail for a member of this same node is storing it.
    status = "stored" if to and to.key in member.node.members else "queued"
    sent: SentBatch = {
        "ids": ids,
        "status": status,
        "to": to.name if to else None,
        "gossip": member.node.name,
    }
    return sent | {"held": True} if held else sent


async def wake_is_held(member: Member, to: Peer, lane: Lane) -> bool:
    return (await member.transact(notices.holds, member.node.row, to.key)).cover(member.key, lane)
