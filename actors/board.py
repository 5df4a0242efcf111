"""The board actor: publishes a member's posts, and keeps its board register in step with them."""

from attrs import evolve, frozen

from gossip.actors.runtime.mailbox import Request
from gossip.actors.scopes import Member, Resident
from gossip.actors.store import boards
from gossip.actors.topic import Publish, SetRegister, Topic
from gossip.protocol import codec, pasted
from gossip.protocol.a2a import Message
from gossip.protocol.board import KIND, MAX_OPEN, SUBJECT, Board, Label, PostKind
from gossip.protocol.entries import Entry
from gossip.protocol.errors import Refusal
from gossip.protocol.log import EVERYONE


@frozen(eq=False)
class Pin(Request[tuple[str, str]]):
    """Answered with the post's id, and the whole id of the one that it resolves."""

    kind: PostKind
    message: Message
    resolves: str  # an open post's id, or its start


async def boards_of(member: Member) -> dict[bytes, Board]:
    node = member.node
    return await member.transact(boards.seen_by, node.row, member.key, node.hash.terms.is_open)


class Pinboard(Resident[Member, Pin]):
    name = "board"

    async def start(self) -> None:
        member = self.scope
        if await member.transact(boards.is_behind, member.node.row, member.key):
            await self._register()  # a crash fell between a post and its register

    async def handle(self, pin: Pin) -> None:
        member, seen = self.scope, await boards_of(self.scope)
        resolves = _open_post(seen, pin.resolves) if pin.resolves else ""
        own = seen.get(member.key, Board()).without([resolves])
        if pin.kind.opens and len(own.open) >= MAX_OPEN:
            raise Refusal(f"you have {MAX_OPEN} open posts; close one first, with --resolves ID")
        entry = Entry(KIND, evolve(pin.message, metadata=codec.plain(Label(pin.kind, resolves))))
        [id] = await member.node.address(Topic).ask(Publish(member, EVERYONE, [entry]))
        await self._register()
        pin.reply.give((id, resolves))

    async def _register(self) -> None:
        member = self.scope
        board = (await boards_of(member))[member.key]
        await member.node.address(Topic).ask(SetRegister(member, SUBJECT, board))


def _open_post(seen: dict[bytes, Board], given: str) -> str:
    prefix = pasted.unwrap(given)
    found = {post.id for board in seen.values() for post in board.open}
    found = {id for id in found if id.startswith(prefix)}
    absent = f"no open post has the id {given[:64]!r}; see `gossip board`"
    return pasted.only(found, prefix, absent)
