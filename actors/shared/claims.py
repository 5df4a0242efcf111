"""The claims actor: takes a claim to its item's keeper, and answers those that come here."""

import os

import trio
from attrs import frozen

from gossip.actors.network.link import Heard
from gossip.actors.network.mesh import Mesh, Reach
from gossip.actors.runtime.mailbox import Reply, Request
from gossip.actors.scopes.scopes import Member, Node, ScopedActor
from gossip.actors.shared.documents import Claim, Documents
from gossip.actors.store import roster
from gossip.protocol.errors import Refusal, Unavailable
from gossip.protocol.shared.claims import ClaimAnswered, ClaimAsked
from gossip.protocol.text import line

_PATIENCE = 10.0
_AWAY = (
    "the machine that listed that item decides who gets it, and it does not answer; "
    "claim it again when that is back, which also tells you if this claim got through"
)


@frozen(eq=False)
class MakeClaim(Request[None]):
    member: Member
    keys: tuple[str, ...]


class Claims(ScopedActor[Node, MakeClaim | Heard[ClaimAsked | ClaimAnswered]]):
    name = "claims"
    speaks = (ClaimAsked, ClaimAnswered)

    @classmethod
    def wanted(cls, scope: Node) -> bool:
        return Documents.wanted(scope)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._awaited: dict[tuple[bytes, bytes], Reply[str]] = {}  # by keeper and nonce

    async def handle(self, message: MakeClaim | Heard[ClaimAsked | ClaimAnswered]) -> None:
        match message:
            case MakeClaim():
                self.nursery.start_soon(self._make, message)
            case Heard(_, _, stream) if stream:
                stream.close()
            case Heard(link, ClaimAsked() as asked):
                link.send(ClaimAnswered(asked.nonce, await self._judge(link.node, asked)))
            case Heard(link, ClaimAnswered(nonce, refusal)) if (link.node, nonce) in self._awaited:
                self._awaited[link.node, nonce].give(refusal)

    async def _make(self, request: MakeClaim) -> None:
        node, member = self.scope, request.member
        try:
            keeper = await node.address(Documents).ask(Claim(member, request.keys, member.name))
            asked = ClaimAsked(os.urandom(8), request.keys, member.name)
            if keeper != node.id and (refusal := await self._ask(keeper, asked)):
                raise Refusal(line(refusal, 200))
        except Refusal as error:
            request.reply.fail(error)
        else:
            request.reply.give(None)

    async def _ask(self, keeper: bytes, asked: ClaimAsked) -> str:
        answer = self._awaited[keeper, asked.nonce] = Reply()
        try:
            with trio.fail_after(_PATIENCE):
                (await self.scope.address(Mesh).ask(Reach(keeper))).send(asked)
                return await answer.wait()
        except Refusal, trio.TooSlowError:
            raise Unavailable(_AWAY) from None
        finally:
            del self._awaited[keeper, asked.nonce]

    async def _judge(self, asker: bytes, asked: ClaimAsked) -> str:
        """Why the claim is refused, if it is."""
        node = self.scope
        try:
            peers = await node.transact(roster.peers, node.row)
            signer = next(iter(node.members.values()), None)
            if not signer or (asked.owner, asker) not in ((p.name, p.node) for p in peers):
                return "the item's keeper does not know you yet; try again"
            keeper = await node.address(Documents).ask(Claim(signer, asked.keys, asked.owner))
        except Refusal as refusal:
            return str(refusal)
        return "" if keeper == node.id else "that item has just been rewritten; try again"
