"""Having a member let an identity in, on an invite."""

import trio
from attrs import evolve

from gossip.actors.network.invite_handshake import InviteAttempt, InviteNode, judge
from gossip.actors.network.keys import Keys, Learn
from gossip.actors.network.mesh import Mesh
from gossip.actors.network.quic.core import Core, Unreachable
from gossip.actors.network.quic.udp import UNREACHABLE_ADVICE
from gossip.actors.scopes.news import Found
from gossip.actors.scopes.scopes import Home
from gossip.actors.scopes.search import searched
from gossip.actors.scopes.transient import holding
from gossip.actors.store import chains, machines, members
from gossip.protocol.addresses import Address
from gossip.protocol.errors import Refusal
from gossip.protocol.keys import gates
from gossip.protocol.keys.hash import GossipHash
from gossip.protocol.keys.invites import Invite
from gossip.protocol.keys.secret import Secret


async def redeem(
    home: Home,
    invite: Invite,
    password: str | None,
    name: str,
    addresses: list[Address],
    wait: float,
) -> tuple[GossipHash, Secret, Address | None]:
    """Returns the gossip's hash and secret, and where the member is that answered."""
    invite.ticket.check_time(home.clock())
    hash, stretched = invite.hash, b""
    if hash.terms.creator or (password is None) == bool(hash.terms.password):
        stretched = await trio.to_thread.run_sync(gates.stretch_password, hash, password)
    outside = gates.outside(hash, invite.door, stretched)
    identity = (await home.transact(members.identity, name))[1]
    attempt = InviteAttempt(invite, identity, await home.transact(machines.own), outside)
    here = [node for node in home.nodes.values() if node.gossip_id == outside.gossip_id]
    for node in here:
        attempt.hear(await judge(node, attempt.knock(b""), b""), None)
    if not attempt.content:
        await _visit(home, attempt, addresses, wait)
    if not attempt.content:
        raise Refusal(attempt.refusal)
    if hash.terms.creator:
        secret = evolve(outside, content=attempt.content)
    else:  # the answer is the seed, without which the password cannot be tried
        hash = evolve(hash, seed=attempt.content)
        stretched = await trio.to_thread.run_sync(gates.stretch_password, hash, password)
        secret = Secret.of(hash, stretched)
    if attempt.chain.records:  # before the node starts, so that it says nothing under an old key
        await home.transact(chains.add, secret.gossip_id, attempt.chain)
        for node in here:
            await node.address(Keys).ask(Learn(attempt.chain, vouched=True))
    return hash, secret, attempt.host


async def _visit(home: Home, attempt: InviteAttempt, addresses: list[Address], wait: float) -> None:
    async with holding(InviteNode(home, attempt, [Mesh, *home.tree.lookups])) as node:
        for address in addresses:
            node.announce(Found(address))
        with attempt.wait:
            await searched(node)
            await trio.sleep(wait)
            if host := await home.address(Core).ask(Unreachable(node.realm)):
                attempt.refusal = f"the system refuses to send to {host}; {UNREACHABLE_ADVICE}"
