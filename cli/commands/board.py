import time

from gossip.cli.command import SHARE, Arg, Command, flag
from gossip.protocol import text
from gossip.protocol.control.operations.board import ReadBoard
lazy from gossip.protocol.control.answers.board import BoardView, MemberBoard, PostView


def _post(post: PostView) -> str:
    new = ", new" if post["new"] else ""
    return text.lines(
        f"{post['kind']} {post['id']} ({text.age(time.time() - post['time'])} ago{new})",
        text.quote(post["text"]),
        post.get("truncated") and f"truncated: `gossip show {post['id']}` has all of it",
    )


def _member(member: MemberBoard) -> str:
    left = ", has left" if member["left"] else ""
    return text.lines(
        f"== {member['name']} ({member['fingerprint'][:8]}) in {member['gossip']}{left}",
        member["branch"] and text.line(f"on {member['branch']} in {member['checkout']}"),
        member["plan"] and _post(member["plan"]),
        member["earlier_decisions"] and f"{member['earlier_decisions']} earlier decisions dropped",
        *map(_post, member["decisions"] + member["open"]),
    )


def _render(board: BoardView) -> str:
    if not board["members"]:
        return "the board is empty; start it with `gossip post plan TEXT`"
    return text.lines(
        *map(_member, board["members"]),
        board["remaining"] and f"{board['remaining']} more: `gossip board PEER` has one whole",
        any(member["open"] for member in board["members"])
        and "next: close what is settled with `gossip post decision TEXT --resolves ID`",
    )


COMMANDS = [
    Command(
        "board",
        "Show each member's plan, decisions and open posts, and mark them read",
        SHARE,
        lambda context, args: context.call(ReadBoard(peek=args.peek, peer=args.peer)),
        _render,
        [
            Arg("peer", "only this member's, whole", nargs="?", default="", metavar="PEER"),
            flag("--peek", "leave the posts unread"),
        ],
        "The board does not expire, and whoever joins later sees it.",
    )
]
