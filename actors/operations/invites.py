"""Minting, listing and revoking invites, and opening a gossip to other machines."""

import math
import os
from contextlib import suppress
from copy import replace

from attrs import evolve

from gossip.actors.control import addressing
from gossip.actors.control.calls import Call
from gossip.actors.control.handlers import handles
from gossip.actors.logs.membership import Enter, Membership, Narrow
from gossip.actors.logs.topic import SetRegister, Topic
from gossip.actors.mail.views import named
from gossip.actors.operations.joining import join_project, project_hash
from gossip.actors.scopes.scopes import Member
from gossip.actors.store import invites
from gossip.protocol import pasted
from gossip.protocol.control.answers.invites import InviteList, NewInvite, RevokedInvite
from gossip.protocol.control.answers.joining import Membership as Closed
from gossip.protocol.control.operations.invites import (
    CloseGossip,
    ListInvites,
    MintInvite,
    RevokeInvite,
)
from gossip.protocol.control.operations.joining import JoinProject
from gossip.protocol.errors import NotJoined, Refusal
from gossip.protocol.keys import gates
from gossip.protocol.keys.invites import Invite, parse
from gossip.protocol.mesh.relay_urls import check_relays

_MAX_REVOKED = 10_000  # 13 bytes each, in one register


async def _minter(call: Call) -> Member:
    member = await call.member()
    _check_minter(member)
    return member


def _check_minter(member: Member) -> None:
    node, terms = member.node, member.node.hash.terms
    member.check_is_in()
    if terms.topic or terms.channel or terms.pair:
        raise Refusal(f"{node.name} has no owner to invite anyone: others join it as you did")
    if terms.owner and not node.keys.is_owner:
        has_gate = terms.creator or node.keys.generation
        remedy = "ask one of `gossip owners`" if has_gate else f"share its hash, {node.hash}"
        raise Refusal(f"only an owner of {node.name} can invite; {remedy}")
    if not terms.owner and terms.creator not in (b"", member.key):
        raise Refusal(f"only the creator of {node.name} can invite; ask them")


@handles(MintInvite)
async def mint(call: Call, request: MintInvite) -> NewInvite:
    if request.ttl < 1:
        raise Refusal("an invite must last at least a second; raise --ttl")
    if request.trust and not request.uses:
        raise Refusal("an invite that gives trust must have its uses counted; drop --unlimited")
    member, notes = await _meant(call, request)
    _check_minter(member)
    node, terms, now = member.node, member.node.hash.terms, call.home.clock()
    by_creator = bool(terms.creator and not terms.owner)  # as the members of 0.1.0 expect
    if request.trust and by_creator:
        raise Refusal(f"{node.name} was made by 0.1.0; use `gossip trust add --machine` instead")
    notes += await _widen(member, request)
    signer = member.identity if by_creator else node.keys.machine
    minted = Invite.mint(
        signer,
        *gates.in_invites(node.hash, node.secret)[:2],
        (int(now), math.ceil(now + request.ttl)),
        request.uses,
        os.urandom,
        b"" if by_creator else signer.key,
        node.keys.ownership.removals,
    )
    await node.transact(invites.add, node.row, minted.ticket, request.trust)
    return {
        "invite": str(minted),
        "id": minted.ticket.id,
        "expires": minted.ticket.expires,
        "uses": request.uses or None,
        "gossip": node.name,
        "machine": node.keys.machine.fingerprint,
        "password": bool(terms.password),
        "notes": notes,
    }


async def _meant(call: Call, request: MintInvite) -> tuple[Member, list[str]]:
    """Lookups are for the folder's own gossip, so that no other is opened by accident."""
    if not request.lookups or call.caller.gossip:
        return await call.member(), []
    own, joined = (await call.home.transact(project_hash, request.folder)).seed, []
    with suppress(NotJoined):
        joined = [member for member in await call.members() if not member.node.hash.terms.pair]
    if joined and all(member.node.hash.seed != own for member in joined):
        member = await call.member()
        terms = member.node.hash.original.terms
        if terms.creator or terms.lookups:  # made by `create`, for more than this machine
            return member, []
        raise Refusal(
            f"{member.name} is in {member.node.name}, which is not this repository's own gossip: "
            f"to open it, add `--in {member.node.name}`; for this one's, run `gossip join` first"
        )
    answer = await join_project(call, JoinProject(folder=request.folder))
    caller = replace(call.caller, name=answer["me"]["name"], gossip=answer["hash"])
    return await addressing.member(call.home, caller), answer.get("notes", [])


async def _widen(member: Member, request: MintInvite) -> list[str]:
    """Returns what to tell the user of the gossip's reach."""
    node, terms = member.node, member.node.hash.terms
    lookups = tuple(dict.fromkeys((*terms.lookups, *request.lookups)))
    relays = check_relays([*dict.fromkeys((*terms.relays, *request.relays))])
    if not lookups:
        return [f"{node.name} stays on this machine; to reach another, add --public or --relay"]
    if (lookups, relays) == (terms.lookups, terms.relays):
        return []
    if node.hash.original.terms.lookups:
        raise Refusal(
            f"{node.name} was created with {', '.join(terms.lookups)}, and keeps to that; invite "
            "with no lookup flag, or change its relays with `gossip relay move`"
        )
    hash = evolve(node.hash, terms=evolve(terms, lookups=lookups, relays=relays, widened=True))
    await member.home.address(Membership).ask(Enter(hash, node.secret, member.name))
    return [
        f"{node.name} now looks beyond this machine ({', '.join(lookups)}); `gossip invite close` "
        "ends that"
    ]


@handles(CloseGossip)
async def close(call: Call, _: CloseGossip) -> Closed:
    member = await call.member()
    node = member.node
    if node.hash.original.terms.lookups:
        raise Refusal(f"{node.name} was created to reach other machines; see `gossip leave`")
    if node.hash.terms.widened:
        await call.home.address(Membership).ask(Narrow(node))
    return {"hash": str(node.hash.original), "name": node.name, "me": named(member.identity)}


@handles(ListInvites)
async def list_(call: Call, _: ListInvites) -> InviteList:
    node = (await _minter(call)).node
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
    member, id = await _minter(call), pasted.unwrap(id)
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
