"""A member's unread events, counted by author and sort.

A hook asks after every tool call, so a long inbox is counted in spans, whose tallies are kept.
A long span is made of short ones, so a change at either end recounts little.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from gossip.actors.store import events, logs, trust
from gossip.actors.store.database import Db
from gossip.actors.store.events import Event
from gossip.protocol import codec
from gossip.protocol.control.wakes import HOLDS, Holds, Lane, Pile, Sort
from gossip.protocol.errors import Malformed
from gossip.protocol.shared import board
from gossip.protocol.work import tasks
from gossip.protocol.work.tasks import Leg, Verb

_SPANS = 32 * events.BLOCK, events.BLOCK  # events; each size is a multiple of the next
_WORTH_KEEPING = 100  # events
_OPENED = 2000  # in one look, of task legs and of posts; older ones are counted until a later one
_KINDS = frozendict(
    {
        "msg": Sort("message", Lane.CHAT),
        "broadcast": Sort("broadcast", Lane.CHAT),
        "state": Sort("state change"),
        "gap": Sort("gap"),
        board.KIND: Sort("post"),
        tasks.KIND: Sort("task update"),
    }
)
_LEGS = frozendict(
    {
        Verb.SEND: Sort("new task", Lane.TASKS),
        Verb.ASK: Sort("task question", Lane.TASKS),
        Verb.ANSWER: Sort("task answer", Lane.TASKS),
        Verb.RESULT: Sort("task result", Lane.TASKS),
        Verb.REVISE: Sort("change request", Lane.TASKS),
        Verb.FAIL: Sort("failed task", Lane.TASKS),
        Verb.INTERRUPT: Sort("interrupted task", Lane.TASKS),
        Verb.REJECT: Sort("rejected task", Lane.TASKS),
        Verb.CANCEL: Sort("canceled task", Lane.TASKS, wakes=False),
    }
)
_RUN = Sort("run update", Lane.TASKS)
_WITHIN = "WHERE member = ? AND event BETWEEN ? AND ?"
_UNREAD = f"FROM unread CROSS JOIN events e ON seq = event {_WITHIN}"

_Tally = list[tuple[bytes, Sort, int, int]]  # an author, a sort, how many, and the newest


def piles(db: Db, member: int, key: bytes, among_strangers: bool) -> list[Pile]:
    _forget_read_spans(db, member)
    allowance = dict.fromkeys((tasks.KIND, board.KIND), _OPENED)
    found, _ = _sum(_tallies(db, member, 0, events.first_held(db, member), _SPANS, allowance))
    strangers = {a for a, *_ in found if among_strangers and not trust.trusted(db, key, a)}
    return [
        Pile(member, author, Sort(sort.label) if author in strangers else sort, count, newest)
        for author, sort, count, newest in found
        if count
    ]


def _forget_read_spans(db: Db, member: int) -> None:
    [(oldest,)] = db.execute("SELECT min(event) FROM unread WHERE member = ?", (member,))
    query = "DELETE FROM tallies WHERE member = ?1 AND first < ?2 AND first + size <= ?2"
    db.execute(query, (member, oldest or events.LAST))


def _sum(tallies: Iterable[tuple[_Tally, bool]]) -> tuple[_Tally, bool]:
    found: dict[tuple[bytes, Sort], tuple[int, int]] = {}
    are_whole = True
    for tally, is_whole in tallies:
        are_whole &= is_whole
        for author, sort, count, newest in tally:
            earlier, latest = found.get((author, sort), (0, 0))
            found[author, sort] = earlier + count, max(latest, newest)
    return [(*key, *figures) for key, figures in found.items()], are_whole


def _tallies(
    db: Db, member: int, start: int, end: int, sizes: tuple[int, ...], allowance: dict[str, int]
) -> Iterator[tuple[_Tally, bool]]:
    """Newest first. A span changes only by losing events, or by gaining ones after its last."""
    size, smaller = sizes[0], sizes[1:]
    newest = f"SELECT max(event) FROM unread {_WITHIN}"
    kept = "SELECT tally FROM tallies WHERE (member, first, size, last, count) = (?, ?, ?, ?, ?)"
    while last := db.execute(newest, (member, start, end - 1)).fetchone()[0]:
        first = last - last % size
        end = min(end, first + size)
        count = events.count_unread_within(db, member, first, end)
        span = member, first, size, last, count
        if row := db.execute(kept, span).fetchone():
            yield codec.decode(_Tally, row[0]), True
        else:
            if smaller:
                tally, is_whole = _sum(_tallies(db, member, first, end, smaller, allowance))
            else:
                tally, is_whole = _tally(db, (member, first, last), allowance)
            if is_whole and count >= _WORTH_KEEPING:
                values = *span, codec.encode(tally)
                db.execute("REPLACE INTO tallies VALUES (?, ?, ?, ?, ?, ?)", values)
            yield tally, is_whole
        end = first


def _tally(db: Db, block: tuple[int, int, int], allowance: dict[str, int]) -> tuple[_Tally, bool]:
    """Spends the allowance of events to open, and also says whether that was enough."""
    query = f"SELECT kind, author, count(*), max(seq) {_UNREAD} AND kind != 'presence'"
    totals = db.execute(f"{query} GROUP BY kind, author", block).fetchall()
    found = {(author, _sort(kind)): [count, newest] for kind, author, count, newest in totals}
    is_whole = True
    for kind in {kind for kind, *_ in totals} & allowance.keys():
        wanted = sum(count for its_kind, _, count, _ in totals if its_kind == kind)
        opened = min(wanted, allowance[kind])
        allowance[kind] -= opened
        is_whole &= opened == wanted
        newest = f"seq IN (SELECT seq {_UNREAD} AND kind = ? ORDER BY event DESC LIMIT ?)"
        for event in events.select(db, newest, (*block, kind, opened)):
            if sort := _finer_sort(event):
                found[event.author, _sort(kind)][0] -= 1
                count, latest = found.get((event.author, sort), (0, 0))
                found[event.author, sort] = [count + 1, max(latest, event.seq)]
    return [(*key, count, latest) for key, (count, latest) in found.items()], is_whole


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
