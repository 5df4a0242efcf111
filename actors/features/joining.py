"""Creating, joining and leaving a gossip."""

import os
import socket

import trio

from gossip.actors import callers
from gossip.actors.calls import Call, Json
from gossip.actors.membership import Enter, Leave, Membership
from gossip.actors.news import Found
from gossip.actors.scopes import Feature, Member
from gossip.actors.store import roster
from gossip.actors.topic import InStep, Topic
from gossip.protocol.addresses import parse_address
from gossip.protocol.cipher import derive
from gossip.protocol.errors import Refusal
from gossip.protocol.hash import SEED_SIZE, GossipHash, Terms
from gossip.protocol.identity import name_from
from gossip.protocol.quic.path import Address
from gossip.protocol.secret import Secret

# How long a join waits to learn the roster. It stays in the gossip, and looking, either way.
_LOOPBACK_WAIT, _NETWORK_WAIT = 2.0, 8.0


async def create(call: Call, *, terms: Terms) -> Json:
    return await enter(call, GossipHash(os.urandom(SEED_SIZE), terms), wait=0)


async def join(call: Call, *, hash: str, peers: tuple[str, ...] = ()) -> Json:
    return await enter(call, GossipHash.parse(hash), peers=peers)


async def join_project(call: Call, *, folder: str) -> Json:
    """A folder's own gossip. Its seed comes from the home's key, so nobody else can guess it."""
    seed = await call.home.transact(
        lambda db: derive(db.key, "project", os.fsencode(folder), SEED_SIZE)
    )
    terms = Terms(name_from(os.path.basename(folder), "project"))
    return await enter(call, GossipHash(seed, terms), wait=0)


async def enter(
    call: Call,
    hash: GossipHash,
    secret: Secret | None = None,
    peers: tuple[str, ...] = (),
    wait: float | None = None,
) -> Json:
    """Put the caller in a gossip. Every way of joining ends here."""
    home = call.home
    addresses = [address for peer in peers for address in await _resolve(peer)]
    name = await callers.identity_name(home, call.caller, joining=True)
    member = await home.address(Membership).ask(Enter(hash, secret or Secret.of(hash), name))
    for address in addresses:
        member.node.announce(Found(address))
    extra = await callers.on_joined(home, call.caller, name)
    if wait is None:
        wait = _NETWORK_WAIT if hash.terms.lookups or peers else _LOOPBACK_WAIT
    if wait and (peers or len(member.node.members) == 1):
        await member.node.bell.until(lambda: member.node.address(Topic).ask(InStep()), wait)
    return await _joined(member) | extra


async def _joined(member: Member) -> Json:
    node = member.node
    others = [p.name for p in await node.transact(roster.peers, node.row) if p.key != member.key]
    return {
        "hash": str(node.hash),
        "name": node.name,
        "me": {"name": member.name, "fingerprint": member.identity.fingerprint},
        "peers": others,
        "lookups": ["loopback", *node.hash.terms.lookups],
        "open": node.hash.terms.is_open,
    }


async def _resolve(peer: str) -> list[Address]:
    host, port = parse_address(peer)
    try:
        found = await trio.socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM)
    except (OSError, UnicodeError) as error:
        raise Refusal(f"cannot find the host {host!r}: {error}") from None
    return [(str(address[0]), port) for *_, address in found]


async def leave(call: Call) -> Json:
    member = await call.member()
    lingers = await call.home.address(Membership).ask(Leave(member))
    me = {"name": member.name, "fingerprint": member.identity.fingerprint}
    return {"hash": str(member.node.hash), "name": member.node.name, "me": me, "lingers": lingers}


FEATURE = Feature(
    operations={"create": create, "join": join, "join.project": join_project, "leave": leave}
)
