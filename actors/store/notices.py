"""A member's unread events, counted by author and sort."""

from contextlib import suppress

from gossip.actors.store import events, logs, trust
from gossip.actors.store.database import Db
from gossip.actors.store.events import Event
from gossip.protocol import board, codec, tasks
from gossip.protocol.errors import Malformed
from gossip.protocol.tasks import Leg, Verb
from gossip.protocol.wakes import HOLDS, Holds, Lane, Pile, Sort

_OPENED = 2000  # of the newest task legs, and of the newest posts; older ones are only counted
_KINDS = {
    "msg": Sort("message", Lane.CHAT),
    "broadcast": Sort("broadcast", Lane.CHAT),
    "state": Sort("state change"),
    "gap": Sort("gap"),
    board.KIND: Sort("post"),
    tasks.KIND: Sort("task update"),
}
_LEGS = {
    Verb.SEND: Sort("new task", Lane.TASKS),
    Verb.ASK: Sort("task question", Lane.TASKS),
    Verb.ANSWER: Sort("task answer", Lane.TASKS),
    Verb.RESULT: Sort("task result", Lane.TASKS),
    Verb.REVISE: Sort("change request", Lane.TASKS),
    Verb.FAIL: Sort("failed task", Lane.TASKS),
    Verb.REJECT: Sort("rejected task", Lane.TASKS),
    Verb.CANCEL: Sort("canceled task", Lane.TASKS, wakes=False),
}
_RUN = Sort("run update", Lane.TASKS)
_UNREAD = """
    FROM unread CROSS JOIN events e ON seq = event WHERE member = ?1 AND kind != 'presence'
    AND event < coalesce(
        (SELECT min(event) FROM unread INDEXED BY unread_held WHERE member = ?1 AND held), 1 << 62)
"""


def piles(db: Db, member: int, key: bytes, among_strangers: bool) -> list[Pile]:
    query = f"SELECT kind, author, count(*), max(seq) {_UNREAD} GROUP BY kind, author"
    totals = db.execute(query, (member,)).fetchall()
    found = {(author, _sort(kind)): [count, newest] for kind, author, count, newest in totals}
    for kind in {kind for kind, *_ in totals} & {tasks.KIND, board.KIND}:
        newest = f"seq IN (SELECT seq {_UNREAD} AND kind = ?2 ORDER BY event DESC LIMIT ?3)"
        for event in events.select(db, newest, (member, kind, _OPENED)):
            if sort := _finer_sort(event):
                found[event.author, _sort(kind)][0] -= 1
                count, latest = found.get((event.author, sort), (0, 0))
                found[event.author, sort] = [count + 1, max(latest, event.seq)]
    strangers = {a for a, _ in found if among_strangers and not trust.trusted(db, key, a)}
    return [
        Pile(member, author, Sort(sort.label) if author in strangers else sort, count, newest)
        for (author, sort), (count, newest) in found.items()
        if count
    ]


def open_tasks(db: Db, member: int) -> int:
    query = "SELECT count(*) FROM tasks WHERE member = ? AND open = 1"
    count: int = db.execute(query, (member,)).fetchone()[0]
    return count


def holds(db: Db, gossip: int, key: bytes) -> Holds:
    """What a member has published of the wakes that it holds."""
    with suppress(Malformed):
        if published := logs.register(db, gossip, HOLDS, key):
            return codec.decode(Holds, published)
    return Holds()


def _sort(kind: str) -> Sort:
    """A kind that is filed at all is one of our own features' words, and never a peer's."""
    return _KINDS.get(kind) or Sort(kind)


def _finer_sort(event: Event) -> Sort | None:
    if event.kind == board.KIND:
        post = board.kind_of(event.entry)
        return Sort(post.value, Lane.CHAT if post.wakes else None) if post else None
    if event.log is None:
        return _RUN
    try:
        return _LEGS.get(Leg.of(event.entry).verb)
    except Malformed:
        return None
