"""Minting, listing, revoking and redeeming invites."""

import math
import os

import trio
from attrs import evolve

from gossip.actors.control.calls import Call
from gossip.actors.control.handlers import handles
from gossip.actors.logs.topic import SetRegister, Topic
from gossip.actors.network.invite_handshake import InviteAttempt, InviteNode, judge
from gossip.actors.network.mesh import Mesh
from gossip.actors.network.quic.core import Core, Unreachable
from gossip.actors.network.quic.udp import UNREACHABLE_ADVICE
from gossip.actors.scopes.news import Found
from gossip.actors.scopes.scopes import Home, Member
from gossip.actors.scopes.search import searched
from gossip.actors.scopes.transient import holding
from gossip.actors.store import invites, members
from gossip.protocol import pasted
from gossip.protocol.addresses import Address
from gossip.protocol.control.answers.invites import InviteList, NewInvite, RevokedInvite
from gossip.protocol.control.operations.invites import ListInvites, MintInvite, RevokeInvite
from gossip.protocol.errors import Refusal
from gossip.protocol.keys import gates
from gossip.protocol.keys.invites import Invite, parse
from gossip.protocol.keys.secret import Secret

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


@handles(MintInvite)
async def mint(call: Call, request: MintInvite) -> NewInvite:
    if request.ttl < 1:
        raise Refusal("an invite must last at least a second; raise --ttl")
    minted = await mint_for(await _creator(call), request.ttl, request.uses)
    ticket = minted.ticket
    return {
        "invite": str(minted),
        "id": ticket.id,
        "expires": ticket.expires,
        "uses": request.uses or None,
    }


@handles(ListInvites)
async def list_(call: Call, _: ListInvites) -> InviteList:
    node = (await _creator(call)).node
    found = await node.transact(invites.unexpired, node.row, call.home.clock())
    return {
        "invites": [
            {
                "id": m.id,
                "expires": m.expires,
                "uses": m.uses,
                "used": m.used,
                "revoked": bool(m.revoked),
            }
            for m in found
        ]
    }


@handles(RevokeInvite)
async def revoke(call: Call, request: RevokeInvite) -> RevokedInvite:
    id = request.id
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
    attempt = InviteAttempt(invite, (await home.transact(members.identity, name))[1])
    for node in [n for n in home.nodes.values() if n.hash == invite.hash]:
        attempt.hear(await judge(node, invite.knock(attempt.identity, b""), b""), None)
    if not attempt.content:
        await _visit(home, outside, attempt, addresses, wait)
    if not attempt.content:
        raise Refusal(attempt.refusal)
    return evolve(outside, content=attempt.content), attempt.host


async def _visit(
    home: Home, outside: Secret, attempt: InviteAttempt, addresses: list[Address], wait: float
) -> None:
    async with holding(InviteNode(home, attempt, outside, [Mesh, *home.tree.lookups])) as node:
        for address in addresses:
            node.announce(Found(address))
        with attempt.wait:
            await searched(node)
            await trio.sleep(wait)
            if host := await home.address(Core).ask(Unreachable(node.realm)):
                attempt.refusal = f"the system refuses to send to {host}; {UNREACHABLE_ADVICE}"
