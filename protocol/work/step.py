"""A subtask's state in a run. These field names are keys on disk."""

from enum import Enum

from attrs import define, field

from gossip.protocol.a2a import Part
from gossip.protocol.work.budget import Budget
from gossip.protocol.work.evidence import Attempt
from gossip.protocol.work.plan import Subtask
from gossip.protocol.work.turns import TurnReport


class State(Enum):
    BLOCKED = "blocked"  # on the subtasks that it comes after
    READY = "ready"  # for a free slot; if it still has a task, one of that same worker's
    WORKING = "working"
    ASKING = "asking"
    RETURNED = "returned"  # and not yet verified
    DONE = "done"
    FAILED = "failed"
    SKIPPED = "skipped"  # something that it comes after has failed
    CANCELED = "canceled"

    @property
    def final(self) -> bool:
        return self in (State.DONE, State.FAILED, State.SKIPPED, State.CANCELED)

    @property
    def under_way(self) -> bool:
        return self in (State.WORKING, State.ASKING, State.RETURNED)


@define(eq=False)
class Step:
    """A subtask, and how far it has got."""

    subtask: Subtask
    state: State = State.BLOCKED
    worker: str = ""
    task: str = ""
    revision: int = 0  # of the task, when it last returned or asked
    misses: int = 0
    failed_by: tuple[str, ...] = ()
    result: tuple[Part, ...] = ()
    feedback: str = ""  # what was wrong with that result
    question: str = ""
    answer: str = ""
    reason: str = ""  # why the last attempt missed, or why there will be none
    history: list[Attempt] = field(factory=list)
    since: float = 0  # when it came to this state
    kept: tuple[Part, ...] = ()  # the files of its latest turn, until they land
    allowance: Budget = field(factory=Budget)  # of its latest turn
    report: TurnReport = field(factory=TurnReport)  # on that turn, by its worker
    contested: tuple[str, ...] = ()  # paths in which it has met a conflict
    forgiven: int = 0  # misses from before a retry
    round: int = 0  # findings and verdicts so far, so that each is about what its giver saw
    remote_feedback: str = ""  # in place of `feedback`, if that may show the owner's private files

    @property
    def id(self) -> str:
        return self.subtask.id

    def feedback_for(self, local: bool) -> str:
        return self.feedback if local else self.remote_feedback or self.feedback

    @property
    def attempts(self) -> int:
        """Those that count: its worker's bad results, and the one in hand."""
        return self.misses + (self.state.under_way or self.state is State.DONE)

    @property
    def attempt(self) -> Attempt:
        """The latest. Version 0.1.0 kept none, so one that it began starts its record here."""
        if not self.history:
            self.history.append(Attempt(self.worker, self.since))
        return self.history[-1]
