"""The scheduler: which subtask goes to which worker, and what each outcome does to the rest.

Its whole state is its steps, so a journal of those that `poll_changes` returns is enough to build
it again. A step names the one task that may answer it. A result is taken only through that name,
and so one that comes late, from a worker that was replaced, cannot count.

Ready steps wait in heaps, one for each set of workers that may take them. No input scans the plan.
Steps that have met conflicts in the same file take turns, so that each is redone once.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping

from attrs import frozen

from gossip.protocol.a2a import Part
from gossip.protocol.errors import Refusal
from gossip.protocol.logs.blob import Blob, is_body
from gossip.protocol.work.evidence import Attempt, Outcome
from gossip.protocol.work.plan import chain_lengths
from gossip.protocol.work.standing import in_words
from gossip.protocol.work.step import State, Step


@frozen
class Worker:
    slots: int = 1
    present: bool = True  # one that is away gets only what nobody present can take
    pooled: bool = True  # if not, it gets only the subtasks that name it
    refusal: str = ""  # why it will take no more of this run
    resting: bool = False  # it is given nothing new for now


@frozen
class Transition:
    """A step's move to a new state, for whoever follows the run."""

    time: float
    subtask: str
    state: State
    worker: str
    outcome: Outcome | None  # of the attempt that this ended
    reason: str


MAX_UNVERIFIED = 500  # steps with one worker; it refuses new tasks at a few times this
_AWAITING = (State.ASKING, State.RETURNED)
_Queue = tuple[str, tuple[str, ...]]  # the one worker that must take a step, and who has failed it


class Scheduler:
    def __init__(
        self, steps: Iterable[Step], new_task_id: Callable[[], str], clock: Callable[[], float]
    ) -> None:
        self.steps = {step.id: step for step in steps}
        lengths = chain_lengths({id: step.subtask for id, step in self.steps.items()})
        self._priority = {id: (-lengths[id], at) for at, id in enumerate(self.steps)}
        self._new_task_id, self._clock = new_task_id, clock
        self.paused = False  # nothing is handed out
        self.workers: Mapping[str, Worker] = {}
        self.by_state: dict[State, dict[str, Step]] = {state: {} for state in State}
        self.by_task: dict[str, Step] = {}
        self._load: Counter[str] = Counter()
        self._unverified: Counter[str] = Counter()
        self._queues: dict[_Queue, list[tuple[tuple[int, int], str]]] = defaultdict(list)
        self._changed: dict[str, Step] = {}
        self._dropped: list[str] = []
        self._transitions: list[Transition] = []
        self._last_time = 0.0
        self._in_turn: dict[str, Step] = {}  # under way, with contested paths
        self._awaiting_turn: dict[str, Step] = {}  # ready, and in no heap
        self._followers: dict[str, list[Step]] = defaultdict(list)
        self._missing: Counter[str] = Counter()  # how many dependencies are not yet done
        for step in self.steps.values():
            self._index(step)
            for id in step.subtask.after:
                self._followers[id].append(step)
                self._missing[step.id] += self.steps[id].state is not State.DONE
        for step in self.steps.values():
            if step.state is State.BLOCKED and not self._missing[step.id]:
                self._move(step, State.READY)
            elif step.state.final and step.state is not State.DONE:
                self._skip_followers(step)

    @property
    def finished(self) -> bool:
        return not any(steps for state, steps in self.by_state.items() if not state.final)

    @property
    def stalled(self) -> bool:
        """Whether all that is left waits for workers who are away."""
        if self.finished or self.by_state[State.RETURNED] or self.by_state[State.ASKING]:
            return False
        return not any(self._is_present(name) for name, load in self._load.items() if load)

    @property
    def awaited_rests(self) -> list[str]:
        """The resting workers that all that is left waits for."""
        if not self.stalled:
            return []
        takers = {name for queue in self._queues for name in self._takers(queue)}
        return sorted(name for name in takers if self.workers[name].resting)

    def handle_workers(self, workers: Mapping[str, Worker]) -> None:
        """Everyone who can be reached, now or later. Those left out have gone for good."""
        self.workers = workers
        for state in (State.READY, State.WORKING, State.ASKING):
            for step in [step for step in self.by_state[state].values() if step.task]:
                self._reconsider(step)

    def handle_result(self, task: str, revision: int, result: Iterable[Part]) -> Step | None:
        if step := self._answered(task, revision):
            step.result, step.question, step.answer = tuple(result), "", ""
            step.kept = files_of(step.result)
            attempt = self._open_attempt(step)  # what was found of an earlier result is void
            attempt.outcome, attempt.checks, attempt.doubts = Outcome.RETURNED, (), ()
            attempt.suspects, attempt.judge, attempt.vouched = (), "", False
            self._move(step, State.RETURNED)
        return step

    def handle_question(self, task: str, revision: int, question: str) -> Step | None:
        if step := self._answered(task, revision):
            step.question, step.answer = question, ""
            self._open_attempt(step).outcome = Outcome.WORKING
            self._move(step, State.ASKING)
        return step

    def handle_failure(self, task: str, reason: str) -> None:
        """The next attempt is a new task, for another worker if there is one."""
        if (step := self.by_task.get(task)) and not step.state.final:
            step.failed_by = tuple(sorted({*step.failed_by, step.worker}))
            self._send_back(step, Outcome.FAILED, reason, keep_task=False)

    def handle_setback(self, task: str, outcome: Outcome, reason: str) -> None:
        """No attempt is spent. Unless its worker is to rest or refuses, it may go straight back."""
        if (step := self.by_task.get(task)) and not step.state.final:
            self._send_back(step, outcome, reason, keep_task=False)

    def handle_change_request(
        self, id: str, outcome: Outcome, feedback: str, remote: str = ""
    ) -> None:
        step = self.expect(id, State.RETURNED)
        step.feedback, step.remote_feedback = feedback, remote
        self._send_back(step, outcome, feedback, keep_task=bool(step.task))

    def handle_approval(self, id: str) -> None:
        step = self.expect(id, State.RETURNED)
        step.reason, step.kept = "", ()
        self._move(step, State.DONE, ending=Outcome.DONE)
        for follower in self._followers[id]:
            self._missing[follower.id] -= 1
            if not self._missing[follower.id] and follower.state is State.BLOCKED:
                self._move(follower, State.READY)

    def handle_reopening(self, id: str) -> None:
        """A step that was done is in question again. Its task has ended, so it has none."""
        step = self.expect(id, State.DONE)
        for follower in self._followers[id]:
            self._missing[follower.id] += 1
        step.attempt.outcome = Outcome.RETURNED
        self._move(step, State.RETURNED, keep_task=False)

    def handle_answer(self, id: str, answer: str) -> None:
        step = self.expect(id, State.ASKING)
        step.answer = answer
        self._move(step, State.READY)
        self._reconsider(step)

    def handle_cancel(self) -> None:
        for step in self.steps.values():
            if not step.state.final:
                self._move(step, State.CANCELED, ending=Outcome.CANCELED)

    def touch(self, step: Step) -> None:
        """Have a step journalled whose record has changed, and not its state."""
        self._changed[step.id] = step

    def announce(self, step: Step) -> None:
        """Tell followers of a step that awaits something else now."""
        self._record(step, step.state, None)

    def poll_changes(self) -> list[Step]:
        """Fill the free slots, longest chain first. Returns each step changed since last time."""
        while not self.paused and (choice := self._best_choice()):
            queue, name = choice
            step = self.steps[heapq.heappop(self._queues[queue])[1]]
            if not step.task:
                step.worker, step.task, step.revision = name, self._new_task_id(), 0
            self._open_attempt(step)
            self._move(step, State.WORKING)
        changed, self._changed = self._changed, {}
        return list(changed.values())

    def poll_dropped(self) -> list[str]:
        """The tasks that have ceased to stand for a step."""
        dropped, self._dropped = self._dropped, []
        return dropped

    def poll_transitions(self) -> list[Transition]:
        transitions, self._transitions = self._transitions, []
        return transitions

    def expect(self, id: str, state: State) -> Step:
        if id not in self.steps:
            raise Refusal(f"the run has no subtask {id[:64]!r}")
        if (step := self.steps[id]).state is not state:
            lacks = "question to answer" if state is State.ASKING else "result to judge"
            raise Refusal(f"subtask {id!r} has no {lacks}: it {in_words(step.state.value)}")
        return step

    def _best_choice(self) -> tuple[_Queue, str] | None:
        choices = []
        for queue in list(self._queues):
            takers = self._takers(queue)
            if reason := not takers and self._hopeless(queue):
                while step := self._head(queue):
                    self._fail(step, reason)
            head = self._head(queue)
            if head and (free := [name for name in takers if self._has_room(name, head)]):
                # Spare a worker for whom steps of its own are waiting.
                name = min(free, key=lambda n: ((n, ()) in self._queues, self._load[n]))
                if head.history and head.attempt.outcome is Outcome.PAUSED:  # it has the session
                    name = head.attempt.worker if head.attempt.worker in free else name
                choices.append((self._priority[head.id], queue, name))
        return min(choices)[1:] if choices else None

    def _has_room(self, name: str, step: Step) -> bool:
        is_swamped = self._unverified[name] >= MAX_UNVERIFIED and not step.task
        worker = self.workers[name]
        return self._load[name] < worker.slots and not is_swamped and not worker.resting

    def _head(self, queue: _Queue) -> Step | None:
        """Steps that have moved on are dropped from a heap only as they surface."""
        heap = self._queues[queue]
        while heap:
            step = self.steps[heap[0][1]]
            if step.state is State.READY and _queue_of(step) == queue:
                if not self._must_wait(step):
                    return step
                self._awaiting_turn[step.id] = step
            heapq.heappop(heap)
        del self._queues[queue]
        return None

    def _must_wait(self, step: Step) -> bool:
        paths = set(step.contested)
        return bool(paths) and any(paths.intersection(s.contested) for s in self._in_turn.values())

    def _takers(self, queue: _Queue) -> list[str]:
        only, failed_by = queue
        able = [
            name
            for name, worker in self.workers.items()
            if not worker.refusal and (name == only if only else worker.pooled)
        ]
        present = [name for name in able if self._is_available(name)]
        return [name for name in present if name not in failed_by] or present or able

    def _hopeless(self, queue: _Queue) -> str:
        """Why steps with no taker will never have one. An empty pool may yet be joined."""
        if only := queue[0]:
            return self.workers[only].refusal if only in self.workers else "its worker has left"
        return next((worker.refusal for worker in self.workers.values() if worker.pooled), "")

    def _is_present(self, name: str) -> bool:
        return name in self.workers and self.workers[name].present

    def _is_available(self, name: str) -> bool:
        return self._is_present(name) and not self.workers[name].resting

    def _reconsider(self, step: Step) -> None:
        """Take a step from a worker that is gone, or away while another is here. It is no miss."""
        worker = self.workers.get(step.worker)
        if worker and not (worker.refusal and step.state is State.READY):
            others = self._takers((step.subtask.worker, step.failed_by))
            can_go_on = worker.present and not (worker.resting and step.state is State.READY)
            if can_go_on or not any(map(self._is_available, others)):
                return
        self._move(step, State.READY, keep_task=False, ending=Outcome.MOVED)

    def _answered(self, task: str, revision: int) -> Step | None:
        step = self.by_task.get(task)
        if step is None or step.state.final or revision <= step.revision:
            return None
        step.revision = revision
        return step

    def _open_attempt(self, step: Step) -> Attempt:
        if not step.history or not step.attempt.outcome.is_open:
            step.history.append(Attempt(step.worker, self._clock()))
        return step.attempt

    def _send_back(self, step: Step, outcome: Outcome, reason: str, keep_task: bool) -> None:
        step.misses += outcome.costs_attempt
        step.reason = reason
        self._open_attempt(step).reason = reason
        if step.misses - step.forgiven >= step.subtask.attempts and outcome.costs_attempt:
            self._fail(step, reason, outcome)
            return
        self._move(step, State.READY, keep_task, outcome)
        if keep_task:
            self._reconsider(step)

    def _fail(self, step: Step, reason: str, outcome: Outcome = Outcome.FAILED) -> None:
        step.reason = reason
        self._move(step, State.FAILED, ending=outcome)
        self._skip_followers(step)

    def _skip_followers(self, failed: Step) -> None:
        lost = [failed]
        for step in lost:  # it grows as it is read
            for follower in self._followers[step.id]:
                if follower.state is State.BLOCKED:
                    follower.reason = f"it comes after {failed.id}, which did not succeed"
                    self._move(follower, State.SKIPPED)
                    lost.append(follower)

    def _move(
        self, step: Step, state: State, keep_task: bool = True, ending: Outcome | None = None
    ) -> None:
        """`ending` is the outcome of the step's attempt, if it has one that is open."""
        self._record(step, state, ending)
        del self.by_state[step.state][step.id]
        self._load[step.worker] -= step.state is State.WORKING
        self._unverified[step.worker] -= step.state in _AWAITING
        if not keep_task:
            if self.by_task.pop(step.task, None):
                self._dropped.append(step.task)
            step.task = step.worker = ""
        step.state = state
        self.touch(step)
        if self._in_turn.pop(step.id, None) and not state.under_way:
            while self._awaiting_turn:
                self._enqueue(self._awaiting_turn.popitem()[1])
        self._index(step)

    def _record(self, step: Step, state: State, ending: Outcome | None) -> None:
        now, attempt = self._clock(), step.history[-1] if step.history else None
        if attempt and step.state is State.WORKING and step.since:
            attempt.seconds += max(0, now - step.since)
        if attempt and ending and attempt.outcome.is_open:
            attempt.outcome = ending
        else:
            ending = None
        step.since = now
        if ending or state is not State.READY:
            worker = step.worker or (attempt.worker if attempt else "")
            reason = step.reason if ending or state.final else ""
            self._last_time = max(now, self._last_time + 1e-6)  # followers ask for those after one
            self._transitions.append(
                Transition(self._last_time, step.id, state, worker, ending, reason)
            )

    def _index(self, step: Step) -> None:
        self.by_state[step.state][step.id] = step
        self._load[step.worker] += step.state is State.WORKING
        self._unverified[step.worker] += step.state in _AWAITING
        if step.task:
            self.by_task[step.task] = step
        if step.contested and step.state.under_way:
            self._in_turn[step.id] = step
        self._enqueue(step)

    def _enqueue(self, step: Step) -> None:
        if step.state is State.READY:
            heapq.heappush(self._queues[_queue_of(step)], (self._priority[step.id], step.id))


def files_of(parts: Iterable[Part]) -> tuple[Part, ...]:
    return tuple(part for part in parts if Blob.of(part) and not is_body(part))


def _queue_of(step: Step) -> _Queue:
    only = step.worker or step.subtask.worker
    return (only, ()) if only else ("", step.failed_by)
