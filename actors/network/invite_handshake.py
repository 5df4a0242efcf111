"""Both sides of redeeming an invite. It takes the place of a link's greeting."""

import os
from collections.abc import Iterable
from typing import Any

import trio
from attrs import define, field

from gossip.actors.scopes.scopes import Home, Node, NodeKind, ScopedActor
from gossip.actors.scopes.transient import TransientNode
from gossip.actors.store import invites
from gossip.protocol.addresses import Address
from gossip.protocol.errors import Refusal, StoreFailed
from gossip.protocol.keys import gates
from gossip.protocol.keys.identity import Identity
from gossip.protocol.keys.invites import Invite, Knock, Verdict
from gossip.protocol.keys.secret import Secret

_GRACE = 0.5  # a refusal cannot be told from a false member's, so a true one gets time to answer


async def judge(node: Node, knock: Knock, nodes: bytes) -> Verdict:
    try:
        ticket = knock.verify(node.hash, nodes, node.home.clock())
        await node.transact(invites.redeem, node.row, node.hash.terms.creator, ticket, knock.joiner)
    except (invites.NotTheMinter, StoreFailed) as refusal:
        return Verdict(refusal=str(refusal), final=False)
    except Refusal as refusal:
        return Verdict(refusal=str(refusal))
    return Verdict(node.secret.content)


@define
class InviteAttempt:
    """A joiner with an invite. It knocks on every node that it reaches, until its wait is over."""

    invite: Invite
    identity: Identity
    wait: trio.CancelScope = field(factory=trio.CancelScope)
    content: bytes = b""
    host: Address | None = None  # who let it in
    refusal: str = "no member is online to let you in; try again when one is"
    final: bool = False

    def hear(self, verdict: Verdict, address: Address | None) -> None:
        if gates.is_content_key(self.invite.hash, verdict.content):
            self.content, self.host = verdict.content, address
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
        outside: Secret,
        actors: Iterable[type[ScopedActor[Node, Any]]],
    ) -> None:
        super().__init__(home, attempt.invite.hash, outside, os.urandom(32), actors)
        self.attempt = attempt
