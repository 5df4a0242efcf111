"""Creating, joining and leaving a gossip."""

import os
import socket
from collections.abc import Sequence

import trio
from attrs import evolve

from gossip.actors.control import addressing, callers
from gossip.actors.control.calls import Call
from gossip.actors.control.handlers import handles
from gossip.actors.logs.membership import Enter, Leave, Membership, shown_name
from gossip.actors.logs.topic import InStep, Topic
from gossip.actors.mail.refusal_notices import StandingChanged
from gossip.actors.network.compatibility import Compatibility, Mismatches
from gossip.actors.operations.redeeming import redeem
from gossip.actors.scopes.news import Found
from gossip.actors.scopes.scopes import Member, Node
from gossip.actors.scopes.search import patience
from gossip.actors.store import (
    chains,
    deposits,
    identities,
    labels,
    machines,
    members,
    roster,
    trust,
)
from gossip.actors.store.database import Db
from gossip.actors.store.invites import kept_gossip
from gossip.actors.tasks.leaving import end_open_tasks
from gossip.protocol.addresses import Address, parse_address
from gossip.protocol.control.answers.joining import Joined, Left
from gossip.protocol.control.answers.parts import Named
from gossip.protocol.control.operations.joining import (
    CreateGossip,
    GossipTerms,
    JoinChannel,
    JoinGossip,
    JoinProject,
    LeaveGossip,
)
from gossip.protocol.control.operations.trust import MACHINE
from gossip.protocol.errors import Refusal, ShutOut
from gossip.protocol.keys import gates
from gossip.protocol.keys.hash import SEED_SIZE, GossipHash, Terms
from gossip.protocol.keys.identity import fingerprint, name_from
from gossip.protocol.keys.invites import Invite, parse
from gossip.protocol.keys.secret import Secret, stretch

# How long a join waits for the roster, after its search. It stays, and keeps looking, either way.
_LOOPBACK_WAIT, _NETWORK_WAIT = 2.0, 8.0
MIN_SECRET = 8  # characters: whoever sees a lookup can test guesses, with nobody to slow them
_LINK_WAIT = 2.0  # more, once a depot has given it


def terms_of(given: GossipTerms) -> Terms:
    return Terms(given.name, tuple(given.lookups), tuple(given.relays), given.directory)


def _refuse_short(secret: str, what: str) -> None:
    if len(secret) < MIN_SECRET:
        raise Refusal(
            f"the {what} needs at least {MIN_SECRET} characters; `openssl rand -hex 16` makes one"
        )


@handles(CreateGossip)
async def create(call: Call, request: CreateGossip) -> Joined:
    terms = await call.home.transact(_owned, terms_of(request.terms))
    if request.password is not None:
        _refuse_short(request.password.strip(), "password")
    if request.invite_only:
        name = await callers.identity_name(call.home, call.caller, joining=True)
        terms = evolve(terms, creator=(await call.home.transact(members.identity, name))[1].key)
    hash, secret = await trio.to_thread.run_sync(gates.found, terms, request.password, os.urandom)
    return await enter(call, hash, secret, wait=0)


@handles(JoinGossip)
async def join(call: Call, request: JoinGossip) -> Joined:
    given = parse(request.hash)
    terms = given.hash.terms if isinstance(given, Invite) else given.terms
    if terms.pair:
        raise Refusal("nobody can join a conversation between contacts; see `gossip contact`")
    minter = given.ticket.minter if isinstance(given, Invite) else b""
    if request.trust and not minter:
        raise Refusal("--trust goes with an invite from `gossip invite --trust`")
    if not isinstance(given, Invite):
        return await _join_by_hash(call, given, request)
    joined = await _join_by_invite(call, given, request)
    if request.trust:
        machine = await addressing.known(call.home, call.caller, MACHINE + fingerprint(minter))
        await call.home.transact(
            trust.trust_machine, fingerprint(minter), machine.name, call.home.clock()
        )
        call.home.announce(StandingChanged())
    return joined


async def _join_by_hash(call: Call, hash: GossipHash, request: JoinGossip) -> Joined:
    name = await callers.identity_name(call.home, call.caller, joining=True)
    kept = await call.home.transact(kept_gossip, hash, name)
    if hash.terms.creator and not kept:
        raise Refusal("this gossip is invite-only: ask its owner to run `gossip invite`")
    stretched = b""
    if request.password is not None or (hash.terms.password and not kept):
        stretched = await trio.to_thread.run_sync(gates.stretch_password, hash, request.password)
    return await enter(call, hash, kept[1] if kept else Secret.of(hash, stretched), request.peers)


async def _join_by_invite(call: Call, invite: Invite, request: JoinGossip) -> Joined:
    """One who has been a member needs no invite, unless the key has changed without it."""
    home, peers = call.home, request.peers
    name = await callers.identity_name(home, call.caller, joining=True)
    if kept := await home.transact(kept_gossip, invite.hash, name):
        hash, secret = kept
        keys = await home.transact(chains.keyring, 0, hash, secret)
        if not keys.is_out and keys.ownership.removals >= invite.ticket.removals:
            if not request.trust:  # or else its minter has yet to trust this machine
                return await _join_by_hash(call, evolve(hash, terms=invite.hash.terms), request)
    wait = 2 * _patience(invite.hash, peers)  # there is no staying to look later
    hash, secret, host = await redeem(
        home, invite, request.password, name, await resolve(peers), wait
    )
    return await enter(call, hash, secret, peers, known=[host] if host else [])


def project_hash(db: Db, folder: str) -> GossipHash:
    """Its seed comes from the home's key. One that 0.1.0 made stays as it is, with no owner."""
    seed = identities.project_seed(db, folder)
    hash = GossipHash(seed, Terms(name_from(os.path.basename(folder), "project")))
    if members.stored_hash(db, Secret.of(hash).gossip_id):
        return hash
    return evolve(hash, terms=_owned(db, hash.terms))


def _owned(db: Db, terms: Terms) -> Terms:
    return evolve(terms, owner=bytes.fromhex(machines.own(db).fingerprint))


@handles(JoinProject)
async def join_project(call: Call, request: JoinProject) -> Joined:
    return await enter(call, await call.home.transact(project_hash, request.folder), wait=0)


@handles(JoinChannel)
async def channel(call: Call, request: JoinChannel) -> Joined:
    terms, secret = evolve(terms_of(request.terms), channel=True), request.secret.strip()
    _refuse_short(secret, "secret")
    stretched = await trio.to_thread.run_sync(stretch, secret, b"channel\0" + terms.name.encode())
    return await enter(call, GossipHash(stretched[:SEED_SIZE], terms), peers=request.peers)


async def enter(
    call: Call,
    hash: GossipHash,
    secret: Secret | None = None,
    peers: Sequence[str] = (),
    wait: float | None = None,
    known: Sequence[Address] = (),
) -> Joined:
    """Put the caller in a gossip. Every way of joining ends here."""
    home = call.home
    addresses = [*known, *await resolve(peers)]
    name = await callers.identity_name(home, call.caller, joining=True)
    before = {member for node in home.nodes.values() for member in node.members.values()}
    member = await home.address(Membership).ask(Enter(hash, secret or Secret.of(hash), name))
    for address in addresses:
        member.node.announce(Found(address))
    extra = await callers.on_joined(home, call.caller, name)
    wait = _patience(hash, peers) if wait is None else wait
    if wait and (peers or len(member.node.members) == 1):
        async with patience(wait, member.node):
            await _catch_up(member.node)
    try:
        member.check_is_in()
    except ShutOut:
        if member not in before:
            await home.address(Membership).ask(Leave(member))
        raise
    joined, notes = await _joined(member), [*extra.get("notes", ())]
    if member in before and callers.is_plain_shell(call.caller):
        notes.append(f"{name} was here already. {callers.ONE_NAME}")
    if (shown := shown_name(member)) != name:
        notes.append(f"strangers here see you as {shown}")
    elif name in joined["peers"]:
        label = await home.transact(
            labels.distinct, member.node.row, name, joined["me"]["fingerprint"]
        )
        notes.append(f"Another member is named {name} too, so `gossip peers` calls you {label}.")
    notes += await member.node.address(Compatibility).ask(Mismatches())
    if notes:
        joined["notes"] = notes
    return joined


async def _catch_up(node: Node) -> None:
    """Until a neighbour has our roster. If a depot gives it first, all may be away."""

    async def in_step() -> bool:
        return node.keys.is_out or await node.address(Topic).ask(InStep())

    async def has_roster() -> bool:
        return await in_step() or await node.transact(deposits.gave_roster, node.row, node.id)

    await node.bell.until(has_roster)
    await node.bell.until(in_step, _LINK_WAIT)


async def _joined(member: Member) -> Joined:
    node = member.node
    others = [p.name for p in await node.transact(roster.peers, node.row) if p.key != member.key]
    return {
        "hash": str(node.hash),
        "name": node.name,
        "me": {"name": member.name, "fingerprint": member.identity.fingerprint},
        "peers": others,
        "lookups": ["loopback", *node.hash.terms.lookups],
        "password": bool(node.hash.terms.password),
        "invite_only": bool(node.hash.terms.creator or node.keys.generation),
        "open": node.hash.terms.is_open,
    }


def _patience(hash: GossipHash, peers: Sequence[str]) -> float:
    return _NETWORK_WAIT if hash.terms.lookups or peers else _LOOPBACK_WAIT


async def resolve(peers: Sequence[str]) -> list[Address]:
    addresses = []
    for host, port in map(parse_address, peers):
        try:
            found = await trio.socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM)
        except (OSError, UnicodeError) as error:
            raise Refusal(f"cannot find the host {host!r}: {error}") from None
        addresses += [(str(address[0]), port) for *_, address in found]
    return addresses


@handles(LeaveGossip)
async def leave(call: Call, request: LeaveGossip) -> Left:
    member = await call.member()
    if member.node.hash.terms.pair:
        raise Refusal("that is your conversation with a contact: use `gossip contact remove`")
    await end_open_tasks(member, request.force)
    lingers = await call.home.address(Membership).ask(Leave(member))
    me: Named = {"name": member.name, "fingerprint": member.identity.fingerprint}
    return {
        "hash": str(member.node.hash),
        "name": member.node.name,
        "me": me,
        "lingers": lingers,
        "why_out": member.why_out,
    }
