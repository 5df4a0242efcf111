"""Keeping in step: typed posts, and the board that they fold into."""

from collections.abc import Iterator

from attrs import frozen

from gossip.actors.board import Pin, Pinboard, boards_of
from gossip.actors.calls import Call, Json
from gossip.actors.content import Content
from gossip.actors.inbox import EVENT_OVERHEAD
from gossip.actors.scopes import Feature, Member
from gossip.actors.store import boards, roster
from gossip.actors.store.boards import UnreadPost
from gossip.actors.views import OUTPUT_CAP
from gossip.protocol.board import KIND, Board, Post, PostKind
from gossip.protocol.entries import Kind
from gossip.protocol.identity import fingerprint


@frozen
class _Column:
    """One author's board in one gossip."""

    about: Json
    board: Board
    unread: list[UnreadPost]

    def by_urgency(self) -> Iterator[tuple[int, Post]]:
        """Ranks interleave the authors, so that one long board cannot crowd out the rest."""
        board = self.board
        return enumerate(filter(None, (*board.open[::-1], board.plan, *board.decisions[::-1])))


async def post(call: Call, *, kind: PostKind, content: Content, resolves: str = "") -> Json:
    member = await call.member()
    id, whole = await member.address(Pinboard).ask(Pin(kind, content.message(call.home), resolves))
    return {"id": id, "post": kind.value, "resolves": whole or None, "gossip": member.node.name}


async def board(call: Call, *, peek: bool = False, peer: str = "") -> Json:
    """One peer's board is given whole. Otherwise what does not fit is counted, and stays unread."""
    if peer:
        member, author = await call.addressee(peer)
        columns = await _columns(member, author.key)
    else:
        columns = [column for member in await call.members() for column in await _columns(member)]
    ranked = [(rank, at, post) for at, c in enumerate(columns) for rank, post in c.by_urgency()]
    room, cut = OUTPUT_CAP, set()
    for _, at, item in sorted(ranked, key=lambda ranked: ranked[:2]):
        room -= len(item.text) + EVENT_OVERHEAD
        if room < 0 and not peer:
            cut.add((at, item.id))
    views, loan = [], []
    for at, column in enumerate(columns):
        posts = [item for _, item in column.by_urgency()]
        shown = [item for item in posts if (at, item.id) not in cut]
        unseen = {item.id for item in posts if (at, item.id) in cut or item.truncated}
        loan += [
            event.seq
            for event in column.unread
            if event.position <= column.board.through and event.id not in unseen
        ]
        views += [_view(column, shown[::-1])] if shown else []
    return {"members": views, "remaining": len(cut), "loan": [] if peek else loan}


async def _columns(member: Member, only: bytes | None = None) -> list[_Column]:
    unread = await member.transact(boards.unread, member.row)
    columns = []
    for key, folded in (await boards_of(member)).items():
        if only in (None, key):
            author = await member.transact(roster.peer, member.node.row, key)
            about = {
                "name": author.name if author else fingerprint(key)[:8],
                "fingerprint": fingerprint(key),
                "gossip": member.node.name,
                "left": bool(author and not author.present),
            }
            columns.append(_Column(about, folded, [e for e in unread if e.author == key]))
    return sorted(columns, key=lambda column: (column.about["left"], column.about["name"]))


def _view(column: _Column, shown: list[Post]) -> Json:
    new = {event.id for event in column.unread}

    def of(*kinds: PostKind) -> list[Json]:
        return [
            {"id": p.id, "kind": p.kind.value, "text": p.text, "time": p.time, "new": p.id in new}
            | ({"truncated": True} if p.truncated else {})
            for p in shown
            if p.kind in kinds
        ]

    return column.about | {
        "plan": next(iter(of(PostKind.PLAN)), None),
        "decisions": of(PostKind.DECISION),
        "earlier_decisions": column.board.dropped,
        "open": of(*(kind for kind in PostKind if kind.opens)),
    }


FEATURE = Feature(
    operations={"post": post, "board": board}, member=(Pinboard,), kinds=(Kind(KIND, direct=False),)
)
