"""Both sides of redeeming an invite. It takes the place of a link's greeting."""

import os
import platform
from collections.abc import Iterable
from typing import Any

import trio
from attrs import define, field

from gossip.actors.scopes.scopes import Home, Node, NodeKind, ScopedActor
from gossip.actors.scopes.transient import TransientNode
from gossip.actors.store import invites, members, trust
from gossip.actors.store.database import Db
from gossip.protocol.addresses import Address
from gossip.protocol.errors import Refusal, StoreFailed
from gossip.protocol.keys import gates
from gossip.protocol.keys.identity import Identity, fingerprint
from gossip.protocol.keys.invites import Invite, Knock, Ticket, Verdict
from gossip.protocol.keys.keyring import Chain, Keyring
from gossip.protocol.keys.machines import Vouch
from gossip.protocol.keys.secret import Secret

_SUPERSEDED = "this invite is older than the gossip's key; ask for a new one"
_GRACE = 0.5  # a refusal cannot be told from a false member's, so a true one gets time to answer


async def judge(node: Node, knock: Knock, nodes: bytes) -> Verdict:
    hash, _, answer = gates.in_invites(node.hash, node.secret)
    try:
        ticket = knock.verify(hash, nodes, node.home.clock())
        _check_authority(node.keys, knock, ticket)
        await node.transact(_redeem, node, knock, ticket)
    except (invites.NotTheMinter, StoreFailed) as refusal:
        return Verdict(refusal=str(refusal), final=False)
    except Refusal as refusal:
        return Verdict(refusal=str(refusal))
    if node.keys.ownership.removals != ticket.removals:  # one came while the store was busy
        return Verdict(refusal=_SUPERSEDED)
    return Verdict(answer, chain=node.keys.chain if node.keys.has_owner else None)


def _minters(keys: Keyring) -> frozenset[str]:
    """With no owner, a machine honours only its own invites."""
    return keys.ownership.owners if keys.has_owner else frozenset([keys.machine.fingerprint])


def _check_authority(keys: Keyring, knock: Knock, ticket: Ticket) -> None:
    ownership, machine = keys.ownership, knock.vouch.machine if knock.vouch else ""
    if keys.is_out or ticket.removals > ownership.removals:
        raise invites.NotTheMinter("it lacks the current key; try again when an owner is online")
    if machine in ownership.expelled or knock.joiner in ownership.banned:
        raise Refusal("this machine or key was expelled; only a new GOSSIP_HOME can be invited")
    if ticket.removals < ownership.removals:
        raise Refusal(_SUPERSEDED)
    if (ticket.minter or keys.has_owner) and fingerprint(ticket.minter) not in _minters(keys):
        raise invites.NotTheMinter("whoever minted this invite must be online")


def _redeem(db: Db, node: Node, knock: Knock, ticket: Ticket) -> None:
    machines = _minters(node.keys)
    minters = {each.key for each in node.keys.residents if each.vouch.machine in machines}
    minters |= {node.hash.terms.creator, *members.keys_in(db, node.row)}
    invites.redeem(db, node.row, minters, ticket, knock.joiner)
    if knock.vouch and invites.trusts(db, node.row, ticket.id):
        trust.trust_machine(db, knock.vouch.machine, knock.vouch.host, node.home.clock())


@define
class InviteAttempt:
    """A joiner with an invite. It knocks on every node that it reaches, until its wait is over."""

    invite: Invite
    identity: Identity
    machine: Identity
    outside: Secret
    wait: trio.CancelScope = field(factory=trio.CancelScope)
    content: bytes = b""
    chain: Chain = field(factory=Chain)
    host: Address | None = None  # who let it in
    refusal: str = "no member is online to let you in; try again when one is"
    final: bool = False

    def knock(self, nodes: bytes) -> Knock:
        host = "" if self.invite.hash.terms.is_open else platform.node()
        vouch = Vouch.sign(self.machine, nodes + self.identity.key, host)
        return self.invite.knock(self.identity, nodes, vouch)

    def hear(self, verdict: Verdict, address: Address | None) -> None:
        if gates.is_content_key(self.invite.hash, verdict.content):
            # An expelled machine knows that answer too, but not the key that the invite is for.
            keys = Keyring(self.outside, self.invite.hash.terms.owner, self.machine, os.urandom)
            keys.handle_chain(verdict.chain or Chain(), vouched=True)
            if not keys.is_out and keys.ownership.removals == self.invite.ticket.removals:
                self.content, self.chain, self.host = verdict.content, keys.chain, address
                self.wait.cancel()
        elif verdict.refusal and not self.final:
            self.refusal = "a member refused: " + " ".join(verdict.refusal.split())[:100]
            self.final = verdict.final
            if verdict.final:
                self.wait.deadline = min(self.wait.deadline, trio.current_time() + _GRACE)


class InviteNode(TransientNode):
    """It is raised so that the gossip's own lookups find a member to knock on."""

    kind = NodeKind.INVITE

    def __init__(
        self,
        home: Home,
        attempt: InviteAttempt,
        actors: Iterable[type[ScopedActor[Node, Any]]],
    ) -> None:
        super().__init__(home, attempt.invite.hash, attempt.outside, os.urandom(32), actors)
        self.attempt = attempt
