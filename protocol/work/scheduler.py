"""The scheduler: which subtask goes to which worker, and what each outcome does to the rest.

Its whole state is its steps, so a journal of those that `poll_changes` returns is enough to build
it again. A step names the one task that may answer it. A result is taken only through that name,
and so one that comes late, from a worker that was replaced, cannot count.

Ready steps wait in heaps, one for each set of workers that may take them. No input scans the plan.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from enum import Enum

from attrs import define, frozen

from gossip.protocol.a2a import Part
from gossip.protocol.errors import Refusal
from gossip.protocol.work.plan import Subtask, chain_lengths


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

    @property
    def id(self) -> str:
        return self.subtask.id

    @property
    def attempts(self) -> int:
        return self.misses + (self.state in (State.WORKING, *_AWAITING, State.DONE))


@frozen
class Worker:
    slots: int = 1
    present: bool = True  # one that is away gets only what nobody present can take
    pooled: bool = True  # if not, it gets only the subtasks that name it
    refusal: str = ""  # why it will take no more of this run


MAX_UNVERIFIED = 500  # steps with one worker; it refuses new tasks at a few times this
_AWAITING = (State.ASKING, State.RETURNED)
_Queue = tuple[str, tuple[str, ...]]  # the one worker that must take a step, and who has failed it


class Scheduler:
    def __init__(self, steps: Iterable[Step], new_task_id: Callable[[], str]) -> None:
        self.steps = {step.id: step for step in steps}
        lengths = chain_lengths({id: step.subtask for id, step in self.steps.items()})
        self._priority = {id: (-lengths[id], at) for at, id in enumerate(self.steps)}
        self._new_task_id = new_task_id
        self.workers: Mapping[str, Worker] = {}
        self.by_state: dict[State, dict[str, Step]] = {state: {} for state in State}
        self.by_task: dict[str, Step] = {}
        self._load: Counter[str] = Counter()
        self._unverified: Counter[str] = Counter()
        self._queues: dict[_Queue, list[tuple[tuple[int, int], str]]] = defaultdict(list)
        self._changed: dict[str, Step] = {}
        self._dropped: list[str] = []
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

    def handle_workers(self, workers: Mapping[str, Worker]) -> None:
        """Everyone who can be reached, now or later. Those left out have gone for good."""
        self.workers = workers
        for state in (State.READY, State.WORKING, State.ASKING):
            for step in [step for step in self.by_state[state].values() if step.task]:
                self._reconsider(step)

    def handle_result(self, task: str, revision: int, result: Iterable[Part]) -> Step | None:
        if step := self._answered(task, revision):
            step.result, step.question, step.answer = tuple(result), "", ""
            self._move(step, State.RETURNED)
        return step

    def handle_question(self, task: str, revision: int, question: str) -> Step | None:
        if step := self._answered(task, revision):
            step.question, step.answer = question, ""
            self._move(step, State.ASKING)
        return step

    def handle_failure(self, task: str, reason: str) -> None:
        """The next attempt is a new task, for another worker if there is one."""
        if (step := self.by_task.get(task)) and not step.state.final:
            step.failed_by = tuple(sorted({*step.failed_by, step.worker}))
            self._miss(step, reason, keep_task=False)

    def handle_rejection(self, task: str) -> None:
        """No attempt is spent. Give its worker a `refusal`, or the step goes straight back."""
        if (step := self.by_task.get(task)) and not step.state.final:
            self._move(step, State.READY, keep_task=False)

    def handle_verdict(self, id: str, approved: bool, feedback: str = "") -> None:
        step = self.expect(id, State.RETURNED)
        if not approved:
            step.feedback = feedback
            self._miss(step, feedback, keep_task=True)
            return
        step.reason = ""
        self._move(step, State.DONE)
        for follower in self._followers[id]:
            self._missing[follower.id] -= 1
            if not self._missing[follower.id] and follower.state is State.BLOCKED:
                self._move(follower, State.READY)

    def handle_answer(self, id: str, answer: str) -> None:
        step = self.expect(id, State.ASKING)
        step.answer = answer
        self._move(step, State.READY)
        self._reconsider(step)

    def handle_cancel(self) -> None:
        for step in self.steps.values():
            if not step.state.final:
                self._move(step, State.CANCELED)

    def poll_changes(self) -> list[Step]:
        """Fill the free slots, longest chain first. Returns each step changed since last time."""
        while choice := self._best_choice():
            queue, name = choice
            step = self.steps[heapq.heappop(self._queues[queue])[1]]
            if not step.task:
                step.worker, step.task, step.revision = name, self._new_task_id(), 0
            self._move(step, State.WORKING)
        changed, self._changed = self._changed, {}
        return list(changed.values())

    def poll_dropped(self) -> list[str]:
        """The tasks that have ceased to stand for a step."""
        dropped, self._dropped = self._dropped, []
        return dropped

    def expect(self, id: str, state: State) -> Step:
        if id not in self.steps:
            raise Refusal(f"the run has no subtask {id[:64]!r}")
        if (step := self.steps[id]).state is not state:
            lacks = "question to answer" if state is State.ASKING else "result to judge"
            raise Refusal(f"subtask {id!r} has no {lacks}: it is {step.state.value}")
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
                choices.append((self._priority[head.id], queue, name))
        return min(choices)[1:] if choices else None

    def _has_room(self, name: str, step: Step) -> bool:
        is_swamped = self._unverified[name] >= MAX_UNVERIFIED and not step.task
        return self._load[name] < self.workers[name].slots and not is_swamped

    def _head(self, queue: _Queue) -> Step | None:
        """Steps that have moved on are dropped from a heap only as they surface."""
        heap = self._queues[queue]
        while heap:
            step = self.steps[heap[0][1]]
            if step.state is State.READY and _queue_of(step) == queue:
                return step
            heapq.heappop(heap)
        del self._queues[queue]
        return None

    def _takers(self, queue: _Queue) -> list[str]:
        only, failed_by = queue
        able = [
            name
            for name, worker in self.workers.items()
            if not worker.refusal and (name == only if only else worker.pooled)
        ]
        present = [name for name in able if self.workers[name].present]
        return [name for name in present if name not in failed_by] or present or able

    def _hopeless(self, queue: _Queue) -> str:
        """Why steps with no taker will never have one. An empty pool may yet be joined."""
        if only := queue[0]:
            return self.workers[only].refusal if only in self.workers else "its worker has left"
        return next((worker.refusal for worker in self.workers.values() if worker.pooled), "")

    def _is_present(self, name: str) -> bool:
        return name in self.workers and self.workers[name].present

    def _reconsider(self, step: Step) -> None:
        """Take a step from a worker that is gone, or away while another is here. It is no miss."""
        worker = self.workers.get(step.worker)
        if worker and not (worker.refusal and step.state is State.READY):
            others = self._takers((step.subtask.worker, step.failed_by))
            if worker.present or not any(map(self._is_present, others)):
                return
        self._move(step, State.READY, keep_task=False)

    def _answered(self, task: str, revision: int) -> Step | None:
        step = self.by_task.get(task)
        if step is None or step.state.final or revision <= step.revision:
            return None
        step.revision = revision
        return step

    def _miss(self, step: Step, reason: str, keep_task: bool) -> None:
        step.misses += 1
        step.reason = reason
        if step.misses >= step.subtask.attempts:
            self._fail(step, reason)
            return
        self._move(step, State.READY, keep_task)
        if keep_task:
            self._reconsider(step)

    def _fail(self, step: Step, reason: str) -> None:
        step.reason = reason
        self._move(step, State.FAILED)
        self._skip_followers(step)

    def _skip_followers(self, failed: Step) -> None:
        lost = [failed]
        for step in lost:  # it grows as it is read
            for follower in self._followers[step.id]:
                if follower.state is State.BLOCKED:
                    follower.reason = f"it comes after {failed.id}, which did not succeed"
                    self._move(follower, State.SKIPPED)
                    lost.append(follower)

    def _move(self, step: Step, state: State, keep_task: bool = True) -> None:
        del self.by_state[step.state][step.id]
        self._load[step.worker] -= step.state is State.WORKING
        self._unverified[step.worker] -= step.state in _AWAITING
        if not keep_task:
            del self.by_task[step.task]
            self._dropped.append(step.task)
            step.task = step.worker = ""
        step.state = state
        self._changed[step.id] = step
        self._index(step)

    def _index(self, step: Step) -> None:
        self.by_state[step.state][step.id] = step
        self._load[step.worker] += step.state is State.WORKING
        self._unverified[step.worker] += step.state in _AWAITING
        if step.task:
            self.by_task[step.task] = step
        if step.state is State.READY:
            heapq.heappush(self._queues[_queue_of(step)], (self._priority[step.id], step.id))


def _queue_of(step: Step) -> _Queue:
    only = step.worker or step.subtask.worker
    return (only, ()) if only else ("", step.failed_by)
