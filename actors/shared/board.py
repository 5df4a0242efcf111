"""The board actor: publishes a member's posts, and keeps its board register in step with them."""

from attrs import evolve, frozen

from gossip.actors.logs.topic import Publish, SetRegister, Topic
from gossip.actors.runtime.mailbox import Request
from gossip.actors.scopes.scopes import Member, Node, ScopedActor
from gossip.actors.store import boards
from gossip.protocol import codec, pasted
from gossip.protocol.a2a import Message
from gossip.protocol.errors import Refusal
from gossip.protocol.logs.entries import Entry
from gossip.protocol.logs.log import EVERYONE
from gossip.protocol.shared.board import KIND, MAX_OPEN, SUBJECT, Board, Label, PostKind


@frozen(eq=False)
class WritePost(Request[tuple[str, str]]):
    """Answered with the post's id, and the whole id of the one that it resolves."""

    kind: PostKind
    message: Message
    resolves: str  # an open post's id, or its start


async def boards_of(node: Node, reader: bytes) -> dict[bytes, Board]:
    return await node.transact(boards.seen_by, node.row, reader, node.hash.terms.is_open)


class BoardWriter(ScopedActor[Member, WritePost]):
    name = "board"

    async def start(self) -> None:
        member = self.scope
        if await member.transact(boards.is_behind, member.node.row, member.key):
            await self._register()  # a crash fell between a post and its register

    async def handle(self, request: WritePost) -> None:
        member, seen = self.scope, await boards_of(self.scope.node, self.scope.key)
        resolves = _open_post(seen, request.resolves) if request.resolves else ""
        own = seen.get(member.key, Board()).without([resolves])
        if request.kind.opens and len(own.open) >= MAX_OPEN:
            raise Refusal(f"you have {MAX_OPEN} open posts; close one first, with --resolves ID")
        entry = Entry(
            KIND, evolve(request.message, metadata=codec.plain(Label(request.kind, resolves)))
        )
        [id] = await member.node.address(Topic).ask(Publish(member, EVERYONE, [entry]))
        await self._register()
        request.reply.give((id, resolves))

    async def _register(self) -> None:
        member = self.scope
        board = (await boards_of(member.node, member.key))[member.key]
        await member.node.address(Topic).ask(SetRegister(member, SUBJECT, board))


def _open_post(seen: dict[bytes, Board], given: str) -> str:
    prefix = pasted.unwrap(given)
    found = {post.id for board in seen.values() for post in board.open}
    found = {id for id in found if id.startswith(prefix)}
    absent = f"no open post has the id {given[:64]!r}; see `gossip board`"
    return pasted.only(found, prefix, absent)
