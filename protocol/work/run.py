"""One run, as its orchestrator holds it: what tasks and the owner do to it. Nothing here waits."""

import json
import math
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence

from attrs import evolve, frozen

from gossip.protocol.a2a import Part, text_of
from gossip.protocol.errors import Malformed, Refusal
from gossip.protocol.work import ledger, review, turns
from gossip.protocol.work.availability import Availability
from gossip.protocol.work.evidence import Outcome, is_machine_fault
from gossip.protocol.work.record import Cause, Pause, Purpose, Rest, RunRecord, SpawnedWorker
from gossip.protocol.work.rest import Halt, rest_until
from gossip.protocol.work.scheduler import Scheduler, Transition, Worker, files_of
from gossip.protocol.work.step import State, Step
from gossip.protocol.work.tasks import Phase, Task, Verb

_MAX_REASON = 4000
_QUICK = 10.0  # a turn that fails sooner has hardly begun
_LONE_RESTS = 2  # for a failing worker that nobody can relieve; then its subtasks fail
_MAX_FAULTS = 10  # for one step: past that, a worker that blames its machine is not believed
_TRANSITIONS_KEPT = 2000


@frozen
class VerifierTerms:
    """What the command line that started a verifier lets it do."""

    id: str
    commands: tuple[str, ...] = ()  # the checks and the setup that it may run
    judges: bool = False  # it has a planner
    options: str = ""  # a digest of the options that were given, if any were


def token(step: Step) -> str:
    """Names one result or question, so that a verdict cannot land on a later one."""
    return f"{step.id}:{step.task}:{step.revision}:{step.round}"


def checks_of(record: RunRecord, step: Step) -> list[str]:
    return [command for command in dict.fromkeys((step.subtask.check, record.check)) if command]


def awaiting(record: RunRecord, step: Step) -> str | None:
    if step.state is not State.RETURNED:
        return "answer" if step.state is State.ASKING else None
    attempt = step.attempt
    if attempt.doubts and not attempt.judge:
        return "verdict"
    if checks_of(record, step) and not (attempt.vouched and record.branch):
        return "check"
    return "merge" if record.branch else "verdict"


def nothing_from(step: Step) -> str:
    """Why an empty result is a failure. What its worker wrote on stderr often says more."""
    said = step.report.stderr.strip()
    return (
        "the worker returned no change, no file and no text"
        + f"; its stderr ends:\n{said}" * bool(said)
    )


class Run:
    def __init__(
        self,
        record: RunRecord,
        steps: Iterable[Step],
        availability: Availability,
        new_id: Callable[[], str],
        clock: Callable[[], float],
    ) -> None:
        self.record, self.availability = record, availability
        self._new_id = new_id  # for tasks
        self.clock = clock
        self.scheduler = Scheduler(steps, new_id, clock)
        self.transitions: deque[Transition] = deque(maxlen=_TRANSITIONS_KEPT)
        self.tasks: set[str] = set()  # those that are not yet closed
        self.watchers: set[object] = set()  # the connections of commands that attend to it
        self.verifier: tuple[object, VerifierTerms] | None = None  # with its connection
        self.shown: dict[str, str] = {}  # by subtask: the token that the owner last saw
        self.unsaved: dict[str, Step] = {}
        self.dropped: list[str] = []  # tasks that stand for no step now
        self.saved: tuple[bytes, bool] | None = None  # the record as journalled, and whether open
        self._quick_failures: dict[str, set[str]] = {}  # by worker: subtasks, since its last result
        self.dismiss_at = math.inf  # when its spawned workers are ended, if nothing happens before
        self.was_idle = self.finished

    @property
    def awaits_proof(self) -> bool:
        """Whether all that is left is to check the last tip."""
        branch = self.record.branch
        return bool(branch and branch.unproven and self.scheduler.finished)

    @property
    def finished(self) -> bool:
        return self.scheduler.finished and not self.awaits_proof

    def is_for_owner(self, step: Step) -> bool:
        """Whether what a step awaits is more than the run's verifier may do."""
        kind, terms = awaiting(self.record, step), self.verifier and self.verifier[1]
        if kind == "check":
            return not self.may_verify(checks_of(self.record, step))
        return kind != "merge" and not (terms and terms.judges)

    def may_verify(self, commands: Iterable[str]) -> bool:
        setup = self.record.branch.setup if self.record.branch else ""
        allowed = self.verifier[1].commands if self.verifier else ()
        return all(command in allowed for command in (*commands, setup) if command)

    def disconnect(self, connection: object) -> None:
        self.watchers.discard(connection)
        if self.verifier and self.verifier[0] is connection:
            self.verifier = None
            self.record.unseen |= not self.finished

    @property
    def needs_bundle(self) -> bool:
        branch, candidates = self.record.branch, self.availability.candidates
        if not branch or branch.bundled == branch.tip or self.scheduler.finished:
            return False
        return not all(candidates[worker].local for worker in self.scheduler.workers)

    @property
    def wake_at(self) -> float:
        """When a rest or a pause next ends, on the wall clock."""
        record, workers = self.record, self.scheduler.workers
        ends = [record.rests[name].until for name, worker in workers.items() if worker.resting]
        return min([*ends, (record.pause and record.pause.until) or math.inf])

    def advance(self) -> None:
        """End the rests and the pause that are over, and hand out whatever is ready."""
        record, scheduler = self.record, self.scheduler
        if self.wake_at <= self.clock():
            self.update_workers()
        if pause := record.pause:
            is_over = 0 < pause.until <= self.clock() or record.canceled
            record.pause = None if is_over or pause.cause is Cause.REST else pause
        free, begun = ledger.unpromised(record, scheduler), {}
        scheduler.paused = bool(record.pause) or free.is_spent
        for step in scheduler.poll_changes():
            self.unsaved[step.id] = step
            if step.state is State.WORKING and step.report.id != token(step):
                begun[token(step)] = step
            if record.branch and step.state is State.WORKING and not step.attempt.base:
                step.attempt.base = record.branch.tip
                worker = self.availability.candidates.get(step.worker)
                record.branch.has_remote_code |= not (worker and worker.local)
        ledger.open_turns(record, scheduler, begun, free)
        if free.is_spent and not record.pause and ledger.holds_up(scheduler):
            self.pause(Pause(Cause.BUDGET, ledger.exhaustion(record)))
        self.dropped += scheduler.poll_dropped()
        self.transitions += scheduler.poll_transitions()
        if record.rests and not record.pause and (resting := scheduler.awaited_rests):
            first = min((record.rests[name] for name in resting), key=lambda rest: rest.until)
            record.pause = Pause(Cause.REST, first.reason, first.until)

    def pause(self, pause: Pause) -> None:
        """Hand out nothing more for now. Turns that have begun go on."""
        self.record.pause = pause
        self.record.unseen |= not pause.until

    def unpause(self) -> None:
        self.record.pause = None

    def rest(
        self, task: str, reason: str, until: float, outcome: Outcome, halt: Halt = Halt.UNAVAILABLE
    ) -> None:
        """Move a task's step on at no cost, and rest its worker. With no `until`, it backs off."""
        worker = self.scheduler.by_task[task].worker
        self.scheduler.handle_setback(task, outcome, reason)
        self._rest_worker(worker, reason, until, halt)

    def _rest_worker(self, worker: str, reason: str, until: float, halt: Halt) -> None:
        now, last = self.clock(), self.record.rests.get(worker, Rest("", 0, 0))
        streak = last.streak + (last.until <= now)  # its other slots meet the same limit
        until = max(rest_until(halt, until, streak, now), last.until)
        self.record.rests[worker] = Rest(reason.partition("\n")[0], until, streak)
        self.update_workers()

    def terms(self, step: Step) -> turns.TurnTerms:
        record = self.record
        return turns.TurnTerms(
            step.report.id,
            f"{record.id} {step.id}",
            step.allowance,
            self.availability.candidates[step.worker].price_in(record.prices),
            step.subtask.timeout or record.timeout,
        )

    def update_workers(self) -> None:
        """Tell the scheduler who there is."""
        record, candidates = self.record, self.availability.candidates
        for worker, candidate in candidates.items() if record.recruits else ():
            is_counted = record.budget.cost is None or candidate.is_priced(record.prices)
            if candidate.recruitable and is_counted and worker not in record.pool:
                record.pool.append(worker)
        named = {step.subtask.worker for step in self.scheduler.steps.values()}
        self.scheduler.handle_workers(
            {
                worker: Worker(
                    candidates[worker].slots,
                    self.availability.is_present(worker),
                    worker in record.pool,
                    record.refusals.get(worker, ""),
                    worker in record.rests and record.rests[worker].until > self.clock(),
                )
                for worker in (*record.pool, *sorted(named))
                if worker in candidates
            }
        )

    def hear(self, task: Task, read: Callable[[Sequence[Part]], str]) -> None:
        """Take in the latest state of one of its tasks. Hearing it again changes nothing."""
        scheduler = self.scheduler
        if (step := scheduler.by_task.get(task.id)) is None or step.state.final:
            return
        said = text_of(task.said.parts if task.said else [])
        report = turns.read(turns.TurnReport, task.metadata)
        if ledger.take_report(self.record, step, report):
            scheduler.touch(step)
        if task.phase is Phase.VERDICT:
            result = _readable(task.result)
            if not self.record.branch and _is_empty(result) and task.revision > step.revision:
                self._hear_failure(step, nothing_from(step))
            elif scheduler.handle_result(task.id, task.revision, result):
                self._end_streak(step.worker)
                self._verify(step, read)
        elif task.phase is Phase.ANSWER:
            self.record.unseen |= bool(scheduler.handle_question(task.id, task.revision, said))
        elif task.phase is Phase.REJECTED:
            self.record.refusals[step.worker] = f"rejected: {said[:_MAX_REASON]}"
            scheduler.handle_setback(task.id, Outcome.REJECTED, self.record.refusals[step.worker])
            self.update_workers()
        elif task.verb is Verb.FAIL:
            step.kept = files_of(task.said.parts if task.said else ()) or step.kept
            self._hear_failure(step, said[:_MAX_REASON] or "the worker gave no reason")
        elif task.phase.final and not (step.state is State.RETURNED and task.verb is Verb.APPROVE):
            scheduler.handle_failure(task.id, f"its task was {task.phase.value} outside the run")

    def _hear_failure(self, step: Step, reason: str) -> None:
        faults = sum(attempt.outcome is Outcome.FAULT for attempt in step.history)
        halt, report = step.report.halt, step.report
        if halt is Halt.BUDGET and step.allowance.less(report.usage).is_spent:
            self.scheduler.handle_setback(step.task, Outcome.PAUSED, reason)
        elif halt:
            self.rest(step.task, reason, report.until, Outcome.LIMITED, halt)
        elif is_machine_fault(reason) and faults < _MAX_FAULTS:
            self.rest(step.task, reason, 0, Outcome.FAULT)
        elif self.clock() - step.since < _QUICK:
            self._hear_quick_failure(step, reason, is_believed=faults < _MAX_FAULTS)
        else:
            self.scheduler.handle_failure(step.task, reason)

    def _hear_quick_failure(self, step: Step, reason: str, is_believed: bool) -> None:
        """A worker that fails one subtask after another is broken, and is always free first."""
        worker, failures = step.worker, self._quick_failures
        failures.setdefault(worker, set()).add(step.id)
        has_relief = not step.subtask.worker and any(
            other.present
            and other.pooled
            and not (other.resting or other.refusal or name in failures)
            for name, other in self.scheduler.workers.items()
        )
        if len(failures[worker]) > 1 and has_relief and is_believed:
            self.rest(step.task, f"it keeps failing at once: {reason}", 0, Outcome.FAULT)
            return
        self.scheduler.handle_failure(step.task, reason)
        rested = self.record.rests.get(worker, Rest("", 0, 0)).streak
        if len(failures[worker]) > 2 and rested < _LONE_RESTS:
            self._rest_worker(worker, f"it keeps failing at once: {reason}", 0, Halt.UNAVAILABLE)

    def _end_streak(self, worker: str) -> None:
        self._quick_failures.pop(worker, None)
        if (rest := self.record.rests.get(worker)) and rest.streak:
            self.record.rests[worker] = evolve(rest, streak=0)

    def _verify(self, step: Step, read: Callable[[Sequence[Part]], str]) -> None:
        if self.record.branch or checks_of(self.record, step) or step.subtask.criteria:
            self.record.unseen = True
            return
        try:
            if self.record.purpose is Purpose.REVIEW:
                review.read(read(step.result))
        except Malformed as error:
            self.scheduler.handle_change_request(
                step.id, Outcome.UNFIT, f"{error}.\n{review.FORMAT}"
            )
        else:
            self.scheduler.handle_approval(step.id)

    def as_shown(self, id: str, state: State) -> Step:
        """The step that the owner is about to judge or answer."""
        step = self.scheduler.expect(id, state)
        if self.shown.get(id, token(step)) != token(step):
            raise Refusal(
                f"subtask {id!r} has changed since you saw it; "
                f"look again with `gossip orchestrate --resume {self.record.id}`"
            )
        return step

    def answer(self, id: str, text: str) -> None:
        self.as_shown(id, State.ASKING)
        self.shown.pop(id, None)
        self.scheduler.handle_answer(id, text)

    def mark_seen(self, tokens: dict[str, str]) -> None:
        """The owner has been shown these results, by subtask, and the branch's tip."""
        self.shown |= tokens
        self.record.unseen = False
        if branch := self.record.branch:
            branch.seen = branch.tip

    def cancel(self) -> None:
        self.record.canceled |= not self.finished
        self.scheduler.handle_cancel()
        if branch := self.record.branch:
            branch.unproven = False

    def replace_steps(self, steps: Mapping[str, Step], edited: Iterable[str]) -> None:
        """Refuses steps that do not fit together, and then changes nothing."""
        self.scheduler = Scheduler(steps.values(), self._new_id, self.clock)
        self.unsaved = {id: steps[id] for id in (*self.unsaved, *edited)}

    def add_workers(self, named: list[str], spawned: list[SpawnedWorker], write: bool) -> None:
        """Naming a worker again forgives its rejection, and ends its rest."""
        for worker in (*named, *(each.fingerprint for each in spawned)):
            self.record.refusals.pop(worker, None)
            if rest := self.record.rests.get(worker):
                self.record.rests[worker] = evolve(rest, until=0)
            self.record.pool += [] if worker in self.record.pool else [worker]
        self.record.crew += spawned
        self.record.write |= write


def _readable(result: list[Part]) -> list[Part]:
    """Checks and later briefs take text, so an A2A agent's data goes to them as JSON."""
    return [p if p.data is None else Part(json.dumps(p.data)) for p in result] or [Part("")]


def _is_empty(result: list[Part]) -> bool:
    return not (text_of(result).strip() or any(part.raw or part.url for part in result))
