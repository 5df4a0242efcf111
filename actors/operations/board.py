"""Keeping in step: typed posts, and the board that they fold into."""

from collections.abc import Iterator

from attrs import frozen

from gossip.actors.control.calls import Call
from gossip.actors.control.handlers import handles
from gossip.actors.control.onlookers import Onlooker, Viewer, viewer, viewers
from gossip.actors.edits.edits import Edits, TakeSurvey
from gossip.actors.logs.content import message_of, parts_of
from gossip.actors.mail.inbox import EVENT_OVERHEAD
from gossip.actors.mail.views import OUTPUT_CAP
from gossip.actors.shared.board import BoardWriter, WritePost, boards_of
from gossip.actors.store import boards, roster
from gossip.actors.store.boards import UnreadPost
from gossip.protocol.control.answers.board import Author, BoardView, MemberBoard, Posted, PostView
from gossip.protocol.control.operations.board import AddPost, ReadBoard
from gossip.protocol.keys.identity import fingerprint
from gossip.protocol.shared.board import Board, Post, PostKind


@frozen
class _Column:
    """One author's board in one gossip."""

    about: Author
    board: Board
    unread: list[UnreadPost]

    def by_urgency(self) -> Iterator[tuple[int, Post]]:
        """Ranks interleave the authors, so that one long board cannot crowd out the rest."""
        board = self.board
        return enumerate(filter(None, (*board.open[::-1], board.plan, *board.decisions[::-1])))


@handles(AddPost)
async def post(call: Call, request: AddPost) -> Posted:
    member = await call.member()
    id, whole = await member.address(BoardWriter).ask(
        WritePost(
            PostKind(request.kind),
            message_of(parts_of(call.home, request.content)),
            request.resolves,
        )
    )
    return {
        "id": id,
        "post": request.kind,
        "resolves": whole or None,
        "gossip": member.node.name,
    }


@handles(ReadBoard)
async def board(call: Call, request: ReadBoard) -> BoardView:
    if request.peer and isinstance((await viewers(call))[0], Onlooker):
        node = (onlooker := await viewer(call)).node
        author = await node.transact(
            roster.resolve, node.row, request.peer, node.keys.ownership.banned
        )
        columns = await _columns(onlooker, author.key)
    elif request.peer:
        member, author = await call.addressee(request.peer)
        columns = await _columns(member, author.key)
    else:
        columns = [column for member in await viewers(call) for column in await _columns(member)]
    ranked = [(rank, at, post) for at, c in enumerate(columns) for rank, post in c.by_urgency()]
    room, cut = OUTPUT_CAP, set()
    for _, at, item in sorted(ranked, key=lambda ranked: ranked[:2]):
        room -= len(item.text) + EVENT_OVERHEAD
        if room < 0 and not request.peer:
            cut.add((at, item.id))
    views: list[MemberBoard] = []
    loan = []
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
    return {"members": views, "remaining": len(cut), "loan": [] if request.peek else loan}


async def _columns(member: Viewer, only: bytes | None = None) -> list[_Column]:
    unread = await member.node.transact(boards.unread, member.row)
    survey, columns = await member.node.home.address(Edits).ask(TakeSurvey()), []
    for key, folded in (await boards_of(member.node, member.key)).items():
        if only in (None, key):
            author = await member.node.transact(roster.peer, member.node.row, key)
            about: Author = {
                "name": author.name if author else fingerprint(key)[:8],
                "fingerprint": fingerprint(key),
                "gossip": member.node.name,
                "left": bool(author and not author.present),
                **survey.place_of(member.node, key),
            }
            columns.append(_Column(about, folded, [e for e in unread if e.author == key]))
    return sorted(columns, key=lambda column: (column.about["left"], column.about["name"]))


def _view(column: _Column, shown: list[Post]) -> MemberBoard:
    new = {event.id for event in column.unread}

    def of(*kinds: PostKind) -> list[PostView]:
        return [_post_view(post, post.id in new) for post in shown if post.kind in kinds]

    return {
        **column.about,
        "plan": next(iter(of(PostKind.PLAN)), None),
        "decisions": of(PostKind.DECISION),
        "earlier_decisions": column.board.dropped,
        "open": of(*(kind for kind in PostKind if kind.opens)),
    }


def _post_view(post: Post, is_new: bool) -> PostView:
    view: PostView = {
        "id": post.id,
        "kind": post.kind.value,
        "text": post.text,
        "time": post.time,
        "new": is_new,
    }
    return view | {"truncated": True} if post.truncated else view
