"""One run, as its orchestrator holds it: what tasks and the owner do to it. Nothing here waits."""

import json
import math
import os
from collections.abc import Callable, Iterable, Sequence

from attrs import evolve

from gossip.actors.orchestrator.roll import Roll
from gossip.actors.store.runs import Head, Hire, Purpose
from gossip.protocol import review
from gossip.protocol.a2a import Part, text_of
from gossip.protocol.errors import Malformed, Refusal
from gossip.protocol.plan import Subtask
from gossip.protocol.plan_scheduler import Scheduler, State, Step, Worker
from gossip.protocol.tasks import Phase, Task, Verb

_MAX_REASON = 4000


def token(step: Step) -> str:
    """Names one result or question, so that a verdict cannot land on a later one."""
    return f"{step.task}:{step.revision}"


class Run:
    def __init__(self, head: Head, steps: Iterable[Step], roll: Roll) -> None:
        self.head, self.roll = head, roll
        self.scheduler = _scheduler(steps)
        self.tasks: set[str] = set()  # those that are not yet closed
        self.watchers: set[object] = set()  # the connections of commands that attend to it
        self.shown: dict[str, str] = {}  # by subtask: the token that the owner last saw
        self.unsaved: dict[str, Step] = {}
        self.dropped: list[str] = []  # tasks that stand for no step now
        self.saved: tuple[bytes, bool] | None = None  # the head as journalled, and whether open
        self.dismiss_at = math.inf  # when its crew is sent home, if nothing happens before
        self.was_idle = self.scheduler.finished

    @property
    def needs_bundle(self) -> bool:
        branch, candidates = self.head.branch, self.roll.candidates
        if not branch or branch.bundled == branch.tip or self.scheduler.finished:
            return False
        return not all(candidates[worker].local for worker in self.scheduler.workers)

    def advance(self) -> None:
        """Hand out whatever is ready."""
        self.unsaved |= {step.id: step for step in self.scheduler.poll_changes()}
        self.dropped += self.scheduler.poll_dropped()

    def muster(self) -> None:
        """Tell the scheduler who there is."""
        head, candidates = self.head, self.roll.candidates
        for worker, candidate in candidates.items() if head.recruits else ():
            # A git run's checks run what its workers wrote.
            is_safe = not head.branch or candidate.local or candidate.trusted
            if candidate.recruitable and is_safe and worker not in head.pool:
                head.pool.append(worker)
        named = {step.subtask.worker for step in self.scheduler.steps.values()}
        self.scheduler.handle_workers(
            {
                worker: Worker(
                    candidates[worker].slots,
                    self.roll.is_present(worker),
                    worker in head.pool,
                    head.refusals.get(worker, ""),
                )
                for worker in (*head.pool, *sorted(named))
                if worker in candidates
            }
        )

    def hear(self, task: Task, read: Callable[[Sequence[Part]], str]) -> None:
        """Take in the latest state of one of its tasks. Hearing it again changes nothing."""
        scheduler = self.scheduler
        if (step := scheduler.by_task.get(task.id)) is None or step.state.final:
            return
        said = text_of(task.said.parts if task.said else [])
        if task.phase is Phase.VERDICT:
            if scheduler.handle_result(task.id, task.revision, _readable(task.result)):
                self._verify(step, read)
        elif task.phase is Phase.ANSWER:
            self.head.unseen |= bool(scheduler.handle_question(task.id, task.revision, said))
        elif task.phase is Phase.REJECTED:
            self.head.refusals[step.worker] = f"rejected: {said[:_MAX_REASON]}"
            scheduler.handle_rejection(task.id)
            self.muster()
        elif task.verb is Verb.FAIL:
            scheduler.handle_failure(task.id, said[:_MAX_REASON] or "the worker gave no reason")
        elif task.phase.final and not (step.state is State.RETURNED and task.verb is Verb.APPROVE):
            scheduler.handle_failure(task.id, f"its task was {task.phase.value} outside the run")

    def _verify(self, step: Step, read: Callable[[Sequence[Part]], str]) -> None:
        if self.head.branch or step.subtask.check or step.subtask.criteria:
            self.head.unseen = True
            return
        try:
            if self.head.purpose is Purpose.REVIEW:
                review.read(read(step.result))
        except Malformed as error:
            self.scheduler.handle_verdict(step.id, False, f"{error}.\n{review.FORMAT}")
        else:
            self.scheduler.handle_verdict(step.id, True)

    def judge(self, id: str, approved: bool, text: str, of: str, commits: Sequence[str]) -> bool:
        """A verdict on the result that `of` names. Says whether it still applied.

        Approval in a git run gives the tip that the change was put on, and the commit that made.
        """
        step, branch = self.scheduler.steps.get(id), self.head.branch
        if not step or step.state is not State.RETURNED or token(step) != of:
            return False
        if branch and approved:
            if len(commits) != 2 or commits[0] != branch.tip:
                return False
            branch.tip = commits[1]
        self.shown.pop(id, None)
        self.scheduler.handle_verdict(id, approved, text)
        return True

    def awaiting(self, id: str, state: State) -> Step:
        """The step that the owner is about to judge or answer."""
        step = self.scheduler.expect(id, state)
        if self.shown.get(id, token(step)) != token(step):
            raise Refusal(
                f"subtask {id!r} has changed since you saw it; "
                f"look again with `gossip orchestrate --resume {self.head.id}`"
            )
        return step

    def answer(self, id: str, text: str) -> None:
        self.awaiting(id, State.ASKING)
        self.shown.pop(id, None)
        self.scheduler.handle_answer(id, text)

    def cancel(self) -> None:
        self.head.canceled |= not self.scheduler.finished
        self.scheduler.handle_cancel()

    def amend(self, subtasks: Iterable[Subtask], workers: list[str], crew: list[Hire]) -> None:
        """New subtasks are added. One that has started keeps its brief, worker and place."""
        steps = {id: evolve(step) for id, step in self.scheduler.steps.items()}  # it may be refused
        edited = []
        for subtask in subtasks:
            if old := steps.get(subtask.id):
                if old.state.final or old.subtask == subtask:
                    continue
                if old.task or old.misses:
                    was = old.subtask
                    old.subtask = evolve(
                        subtask, brief=was.brief, after=was.after, worker=was.worker
                    )
                    edited.append(old)
                    continue
            steps[subtask.id] = Step(subtask)
            edited.append(steps[subtask.id])
        if edited:
            if self.head.canceled:
                raise Refusal(f"run {self.head.id} was canceled; start a new one")
            self.scheduler = _scheduler(steps.values())
            self.unsaved = {id: steps[id] for id in (*self.unsaved, *(s.id for s in edited))}
        for worker in (*workers, *(hire.fingerprint for hire in crew)):
            self.head.refusals.pop(worker, None)
            self.head.pool += [] if worker in self.head.pool else [worker]
        self.head.crew += crew
        self.muster()


def _readable(result: list[Part]) -> list[Part]:
    """Checks and later briefs take text, so an A2A agent's data goes to them as JSON."""
    return [p if p.data is None else Part(json.dumps(p.data)) for p in result] or [Part("")]


def _scheduler(steps: Iterable[Step]) -> Scheduler:
    return Scheduler(steps, lambda: os.urandom(8).hex())
