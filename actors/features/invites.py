"""Minting, listing, revoking and redeeming invites."""

import math
import os

import trio
from attrs import asdict, evolve

from gossip.actors.calls import Call, Json
from gossip.actors.doorway import Visitor, judge
from gossip.actors.news import Found
from gossip.actors.scopes import Feature, Home, Member, Node
from gossip.actors.store import invites, members
from gossip.actors.store.members import GossipRow
from gossip.actors.topic import SetRegister, Topic
from gossip.protocol import gates, pasted
from gossip.protocol.errors import Refusal
from gossip.protocol.invites import Invite, parse
from gossip.protocol.quic.path import Address
from gossip.protocol.secret import Secret

_MAX_REVOKED = 10_000  # 13 bytes each, in one register


async def mint_for(member: Member, ttl: float, uses: int = 0) -> Invite:
    node, now = member.node, member.home.clock()
    times = int(now), math.ceil(now + ttl)
    minted = Invite.mint(member.identity, node.hash, node.secret.door, times, uses, os.urandom)
    await node.transact(invites.add, node.row, minted.ticket)
    return minted


async def _creator(call: Call) -> Member:
    member = await call.member()
    if not (creator := member.node.hash.terms.creator):
        raise Refusal(f"{member.node.name} is not invite-only: share its hash, {member.node.hash}")
    if creator != member.key:
        raise Refusal(f"only the creator of {member.node.name} can invite; ask them")
    return member


async def mint(call: Call, *, ttl: float, uses: int = 0) -> Json:
    if ttl < 1:
        raise Refusal("an invite must last at least a second; raise --ttl")
    minted = await mint_for(await _creator(call), ttl, uses)
    ticket = minted.ticket
    return {"invite": str(minted), "id": ticket.id, "expires": ticket.expires, "uses": uses or None}


async def list_(call: Call) -> Json:
    node = (await _creator(call)).node
    found = await node.transact(invites.unexpired, node.row, call.home.clock())
    return {"invites": [asdict(minted) | {"revoked": bool(minted.revoked)} for minted in found]}


async def revoke(call: Call, *, id: str) -> Json:
    """`id` may also be the invite itself."""
    member, id = await _creator(call), pasted.unwrap(id)
    node = member.node
    if len(id) > 32 and isinstance(given := parse(id), Invite):
        id = given.ticket.id
    elif id not in {minted.id for minted in await node.transact(invites.unexpired, node.row, 0)}:
        raise Refusal(f"there is no invite {id[:32]!r}; see `gossip invite list`")
    earlier = await node.transact(invites.revoked, node.row, member.key)
    ids = list(dict.fromkeys([*earlier, id]))[-_MAX_REVOKED:]
    await node.address(Topic).ask(
        SetRegister(
            member, invites.REVOKED, ids, alongside=lambda db: invites.revoke(db, node.row, id)
        )
    )
    return {"revoked": id}


async def redeem(
    home: Home, invite: Invite, stretched: bytes, name: str, addresses: list[Address], wait: float
) -> tuple[Secret, Address | None]:
    """Have a member let an identity in. Returns the secret, and where that member is."""
    invite.ticket.check_time(home.clock())
    outside = gates.outside(invite.hash, invite.door, stretched)
    visitor = Visitor(invite, (await home.transact(members.identity, name))[1])
    visitor.wait.deadline = trio.current_time() + wait
    for node in [n for n in home.nodes.values() if n.hash == invite.hash and not n.visitor]:
        visitor.hear(await judge(node, invite.knock(visitor.identity, b""), b""), None)
    if not visitor.content:
        await _visit(home, outside, visitor, addresses)
    if not visitor.content:
        raise Refusal(visitor.refusal)
    return evolve(outside, content=visitor.content), visitor.host


async def _visit(home: Home, outside: Secret, visitor: Visitor, addresses: list[Address]) -> None:
    """Raise a node that is never stored, so that the gossip's own lookups find its members."""
    row = min([0, *home.nodes]) - 1
    node = home.nodes[row] = Node(
        home, GossipRow(row, visitor.invite.hash, outside, os.urandom(32))
    )
    node.visitor = visitor
    try:
        home.gossips.add(node.child)
        for address in addresses:
            node.announce(Found(address))
        with visitor.wait:
            await trio.sleep_forever()
    finally:
        home.nodes.pop(row, None)
        with trio.CancelScope(shield=True):
            await home.gossips.remove(node.child)


FEATURE = Feature(operations={"invite.mint": mint, "invite.list": list_, "invite.revoke": revoke})
