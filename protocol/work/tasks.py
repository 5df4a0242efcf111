"""A task's life, as one table that both sides obey.

The worker's node is the only writer of a task's state. The initiator's legs are requests that name
the revision they answer; the worker's node applies those that still fit and reports each new state.
Legs that cross therefore cannot leave the two sides disagreeing.

A home that is restored from a backup forgets some of that, and counts its revisions again. So each
state also has a stamp, and every leg carries the latest few: its *trail*. The initiator takes a
report from a trail that it does not know as the state of the task. If the task has ended meanwhile,
it tells the worker so. A worker that finds its own stamp on a request's trail catches up with it.
"""

from enum import Enum

from attrs import evolve, frozen

from gossip.protocol import a2a, codec
from gossip.protocol.a2a import Artifact, Message, Part, Role, Struct, TaskState, TaskStatus
from gossip.protocol.cipher import digest
from gossip.protocol.errors import Malformed, Refusal
from gossip.protocol.logs.entries import Entry
from gossip.protocol.work.standing import in_words

KIND = "task"
_STAMP, _TRAIL = 6, 8  # hex digits in a stamp, and stamps in a trail
_FORGOTTEN = "(This home has no record of the brief. Was it restored from a backup?)"
_LEG = "gossip.leg"  # our key in A2A metadata
# In what a worker says: metadata that is meant for the task, and not for the message.
OF_TASK = "gossip.task"


class Phase(Enum):
    """A2A's states, with `input-required` split by what is awaited."""

    SUBMITTED = "submitted"
    WORKING = "working"
    ANSWER = "answer"
    VERDICT = "verdict"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELED = "canceled"
    REJECTED = "rejected"

    @property
    def awaiting(self) -> str | None:
        return self.value if self in (Phase.ANSWER, Phase.VERDICT) else None

    @property
    def state(self) -> TaskState:
        return TaskState.INPUT_REQUIRED if self.awaiting else TaskState[self.name]

    @property
    def final(self) -> bool:
        return self not in _OPEN


class Verb(Enum):
    SEND = "send"
    PROGRESS = "progress"
    ASK = "ask"
    RESULT = "result"
    FAIL = "fail"
    REJECT = "reject"
    WITHDRAW = "withdraw"  # the worker's own cancel
    ANSWER = "answer"
    REVISE = "revise"
    APPROVE = "approve"
    CANCEL = "cancel"
    INTERRUPT = "interrupt"  # its headless worker stopped in mid-turn


@frozen
class Move:
    by_worker: bool
    sources: frozenset[Phase]
    target: Phase


_ACTIVE = frozenset({Phase.SUBMITTED, Phase.WORKING})
_OPEN = _ACTIVE | {Phase.ANSWER, Phase.VERDICT}

MOVES = frozendict(
    {
        Verb.PROGRESS: Move(True, _ACTIVE, Phase.WORKING),
        Verb.ASK: Move(True, _ACTIVE | {Phase.ANSWER}, Phase.ANSWER),
        Verb.RESULT: Move(True, _OPEN, Phase.VERDICT),  # or COMPLETED, if no approval is needed
        Verb.FAIL: Move(True, _OPEN, Phase.FAILED),
        Verb.REJECT: Move(True, _ACTIVE, Phase.REJECTED),
        Verb.WITHDRAW: Move(True, _OPEN, Phase.CANCELED),
        Verb.INTERRUPT: Move(True, _ACTIVE, Phase.SUBMITTED),
        Verb.ANSWER: Move(False, frozenset({Phase.ANSWER}), Phase.WORKING),
        Verb.REVISE: Move(False, frozenset({Phase.VERDICT}), Phase.WORKING),
        Verb.APPROVE: Move(False, frozenset({Phase.VERDICT}), Phase.COMPLETED),
        Verb.CANCEL: Move(False, _OPEN, Phase.CANCELED),
    }
)


@frozen
class Leg:
    """What gossip adds to the A2A object of each leg."""

    verb: Verb
    revision: int = 0  # of a request, the one it answers; of a report, the one it makes
    approval: bool = True
    trail: str = ""  # oldest first. Release 0.1.0 sends none.
    ended: Phase | None = None  # of a cancel: the task had ended already, and this is how

    @classmethod
    def of(cls, entry: Entry) -> Leg:
        carrier = entry.task or entry.message
        return codec.parse(cls, ((carrier and carrier.metadata) or {}).get(_LEG))


@frozen
class Task:
    """One side's record of a task."""

    id: str
    is_worker: bool
    peer: bytes
    brief: Message
    approval: bool = True
    phase: Phase = Phase.SUBMITTED
    revision: int = 0
    verb: Verb = Verb.SEND  # the move that made this revision
    said: Message | None = None  # what came with that move, beside any result
    artifacts: tuple[Artifact, ...] = ()  # the latest result
    pending: Verb | None = None  # the initiator's request that the worker has yet to apply
    metadata: Struct | None = None  # the worker's, as of its latest move
    trail: str = ""
    interruptions: int = 0  # turns that were cut short, and whose effects may be repeated

    @property
    def result(self) -> list[Part]:
        return [part for artifact in self.artifacts for part in artifact.parts]

    @property
    def is_our_turn(self) -> bool:
        """Whether this side should move next. Nobody should, once the task has ended."""
        waits_for_initiator = bool(self.phase.awaiting) and not self.pending
        return not self.phase.final and waits_for_initiator != self.is_worker


def begin(id: str, worker: bytes, brief: Message, approval: bool) -> tuple[Task, Entry]:
    brief = _request(id, brief, Leg(Verb.SEND, 0, approval))
    return Task(id, False, worker, brief, approval), Entry(KIND, brief)


def act(
    task: Task, verb: Verb, said: Message, now: float, artifacts: tuple[Artifact, ...] = ()
) -> tuple[Task, Entry]:
    """Our own move: the task after it, and the leg to send.

    A result with no `artifacts` is what was `said`. With any other move of the worker's, they
    are pieces of work in progress, which the leg carries and the record does not keep.
    """
    move = MOVES[verb]
    if move.by_worker != task.is_worker:
        side = "worker" if move.by_worker else "initiator"
        raise Refusal(f"only the {side} of task {task.id} can {verb.value} it")
    if task.phase not in move.sources:
        raise Refusal(f"cannot {verb.value} task {task.id}: {_describe(task)}")
    if task.is_worker:
        own = dict(said.metadata or {})
        task = evolve(task, metadata=own.pop(OF_TASK, None))
        context = task.brief.context_id or task.id
        said = evolve(
            said, role=Role.AGENT, task_id=task.id, context_id=context, metadata=own or None
        )
        if verb is not Verb.RESULT:
            return _report(_advance(task, verb, said), now, artifacts)
        result = artifacts or (Artifact(said.message_id, said.parts),)
        task = _advance(task, verb, said if artifacts and said.parts else None)
        return _report(evolve(task, artifacts=result), now, result)
    if task.pending and (verb is not Verb.CANCEL or task.pending is verb):
        raise Refusal(f"your {task.pending.value} of task {task.id} is already on its way")
    said = _request(task.id, said, Leg(verb, task.revision, trail=task.trail))
    return evolve(task, pending=verb), Entry(KIND, said)


def abandon(task: Task, why: str, now: float) -> tuple[Task, Entry]:
    """End a task whose other side is gone for good. Its report is for our own side to read."""
    if task.artifacts:
        why += f" The result is kept, with no verdict: see `gossip task show {task.id}`."
    said = Message(task.id, Role.AGENT, [Part(why)])
    task = evolve(_advance(task, Verb.FAIL, said), pending=None)
    return task, _report_of(task, now, ())


def hear(task: Task | None, peer: bytes, entry: Entry, now: float) -> tuple[Task, Entry | None]:
    """The peer's leg: the task after it, and any leg that is due. Refuses what cannot apply."""
    leg, id = Leg.of(entry), entry.task_id
    if task is None and _is_id(id):
        if leg.verb is Verb.SEND and entry.message and not entry.task:
            return Task(id, True, peer, entry.message, leg.approval), None
        if entry.task and leg.trail:
            task = Task(id, False, peer, Message(id, Role.USER, [Part(_FORGOTTEN)]), leg.approval)
    if task is None:
        raise Malformed("a leg of no known task")
    if task.peer != peer or leg.verb is Verb.SEND or task.is_worker != (entry.task is None):
        raise Malformed("a leg from the wrong party")
    if entry.task:
        return _hear_report(task, leg, entry.task)
    if leg.ended and leg.ended.final:
        verb = Verb.APPROVE if leg.ended is Phase.COMPLETED else Verb.CANCEL
        return evolve(_advance(task, verb, entry.message), phase=leg.ended), None
    move, is_behind = MOVES[leg.verb], _is_behind(task, leg)
    is_foreign = leg.trail and task.trail and leg.trail[-_STAMP:] not in _stamps(task.trail)
    if is_foreign and (task.phase.final or not (is_behind or leg.verb is Verb.CANCEL)):
        # The initiator has last heard from a copy of this home, or from its lost past.
        return task, _report_of(task, now, task.artifacts if task.verb is Verb.RESULT else ())
    if task.phase not in (_OPEN if is_behind else move.sources):
        raise Refusal("the leg crossed another")
    is_current = leg.trail == task.trail if leg.trail else leg.revision == task.revision
    if move.by_worker or not (is_current or is_behind or leg.verb is Verb.CANCEL):
        raise Refusal("the request answers an earlier revision")
    if is_behind:
        task = evolve(task, revision=leg.revision, trail=leg.trail[-_STAMP * _TRAIL :])
    return _report(_advance(task, leg.verb, entry.message), now)


def _is_behind(task: Task, leg: Leg) -> bool:
    """Whether a request answers a report that the worker made after its backup, and has lost."""
    theirs = _stamps(leg.trail)
    if task.trail[-_STAMP:] in theirs:
        return task.trail != leg.trail
    return 0 < len(theirs) <= leg.revision - task.revision


def _hear_report(task: Task, leg: Leg, report: a2a.Task) -> tuple[Task, Entry | None]:
    theirs = _stamps(leg.trail)
    if theirs[-1] in _stamps(task.trail) if theirs else leg.revision <= task.revision:
        raise Refusal("the report is of an earlier revision")
    follows = "".join(theirs[-2:-1]) == task.trail[-_STAMP:]
    if task.phase.final and theirs:
        ending = Leg(Verb.CANCEL, task.revision, ended=task.phase)
        said = Message(report.id, Role.USER, [Part(f"this task was {task.phase.value} already")])
        return task, Entry(KIND, _request(task.id, said, ending))
    if task.phase not in MOVES[leg.verb].sources and (follows or not theirs):
        raise Refusal("the leg crossed another")
    task = _advance(task, leg.verb, report.status.message)
    return evolve(
        task,
        metadata=report.metadata,
        revision=max(leg.revision, task.revision),
        trail="".join(theirs),
        artifacts=report.artifacts if leg.verb is Verb.RESULT else task.artifacts,
        pending=task.pending if task.pending is Verb.CANCEL and not task.phase.final else None,
    ), None


def _stamps(trail: str) -> list[str]:
    trail = trail[-_STAMP * _TRAIL :]
    return [trail[at : at + _STAMP] for at in range(0, len(trail), _STAMP)]


def _advance(task: Task, verb: Verb, said: Message | None) -> Task:
    phase = MOVES[verb].target
    if phase is Phase.VERDICT and not task.approval:
        phase = Phase.COMPLETED
    if verb is Verb.INTERRUPT:
        task = evolve(task, interruptions=task.interruptions + 1)
    return evolve(task, phase=phase, revision=task.revision + 1, verb=verb, said=said)


def _request(id: str, message: Message, leg: Leg) -> Message:
    metadata = {**(message.metadata or {}), _LEG: codec.plain(leg)}
    return evolve(message, role=Role.USER, task_id=id, metadata=metadata)


def _report(task: Task, now: float, artifacts: tuple[Artifact, ...] = ()) -> tuple[Task, Entry]:
    made_of = f"{task.trail} {task.verb.value} {now} {task.said and task.said.message_id}"
    stamp = digest(made_of.encode()).hex()[:_STAMP]
    task = evolve(task, trail=(task.trail + stamp)[-_STAMP * _TRAIL :])
    return task, _report_of(task, now, artifacts)


def _report_of(task: Task, now: float, artifacts: tuple[Artifact, ...]) -> Entry:
    leg = Leg(task.verb, task.revision, task.approval, task.trail)
    said = task.said if MOVES[task.verb].by_worker and task.said and task.said.parts else None
    report = a2a.Task(
        task.id,
        TaskStatus(task.phase.state, said, a2a.timestamp(now)),
        task.brief.context_id or task.id,
        artifacts,
        metadata={**(task.metadata or {}), _LEG: codec.plain(leg)},
    )
    return Entry(KIND, task=report)


def _describe(task: Task) -> str:
    if task.phase is Phase.ANSWER:
        return "it awaits an answer to the worker's question (`gossip task answer`)"
    if task.phase is Phase.VERDICT:
        return "its result awaits a verdict (`gossip task approve` or `revise`)"
    return f"it {in_words(task.phase.value)}"


def _is_id(id: str) -> bool:
    return len(id) == 16 and not id.strip("0123456789abcdef")
