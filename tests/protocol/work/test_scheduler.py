import itertools
import random
import sys
from collections import Counter

import pytest
from attrs import evolve

from gossip.protocol import codec
from gossip.protocol.a2a import Part
from gossip.protocol.work.evidence import Outcome
from gossip.protocol.work.plan import Subtask
from gossip.protocol.work.scheduler import MAX_UNVERIFIED, Scheduler, Worker
from gossip.protocol.work.step import State, Step

_numbers = itertools.count()


def scheduler_of(steps, workers):
    scheduler = Scheduler(steps, lambda: f"task-{next(_numbers)}", lambda: 1.0)
    scheduler.handle_workers(workers)
    return scheduler


def planned(workers, **after):
    steps = [Step(Subtask(id, "do", after=tuple(earlier))) for id, earlier in after.items()]
    return scheduler_of(steps, {name: Worker() for name in workers})


def working(scheduler):
    scheduler.poll_changes()
    return {step.id: step.worker for step in scheduler.by_state[State.WORKING].values()}


def give_back(scheduler, id):
    step = scheduler.steps[id]
    assert scheduler.handle_result(step.task, step.revision + 1, [Part(step.task)])


class Trial:
    """A random plan under random failures. It keeps its own account of what may happen."""

    def __init__(self, seed):
        self.random = rng = random.Random(seed)
        self.workers = {f"w{n}": Worker(rng.randint(1, 3)) for n in range(rng.randint(1, 5))}
        ids = [f"s{n}" for n in range(rng.randint(1, 25))]
        subtasks = [
            Subtask(
                id,
                "do",
                after=tuple(rng.sample(ids[:at], min(at, rng.randint(0, 3)))),
                worker=rng.choice(list(self.workers)) if rng.random() < 0.15 else "",
                attempts=rng.randint(1, 4),
            )
            for at, id in enumerate(ids)
        ]
        rng.shuffle(subtasks)
        self.journal = {subtask.id: codec.encode(Step(subtask)) for subtask in subtasks}
        self.approved, self.misses, self.issued = {}, Counter(), {}
        self.crash()

    def crash(self):
        steps = [codec.decode(Step, saved) for saved in self.journal.values()]
        self.scheduler = scheduler_of(steps, self.workers)

    def act(self):
        rng, scheduler = self.random, self.scheduler
        roll = rng.random()
        if roll < 0.05:
            self.crash()
        elif roll < 0.2:
            name = rng.choice(list(self.workers))
            self.workers = dict(self.workers)
            self.workers[name] = evolve(self.workers[name], present=rng.random() < 0.5)
            if name != "w0" and rng.random() < 0.2:
                del self.workers[name]
            scheduler.handle_workers(self.workers)
        elif roll < 0.3:
            self.report_late()
        else:
            under_way = [State.WORKING, State.ASKING, State.RETURNED]
            steps = [step for state in under_way for step in scheduler.by_state[state].values()]
            self.move(rng.choice(steps), rng.random())

    def report_late(self):
        task, id = self.random.choice(list(self.issued.items()))
        step = self.scheduler.steps[id]
        if step.task != task or step.state.final:
            before = codec.encode(step)
            assert self.scheduler.handle_result(task, 99, [Part("late")]) is None
            self.scheduler.handle_failure(task, "late")
            assert codec.encode(step) == before

    def move(self, step, roll):
        scheduler = self.scheduler
        if step.state is State.ASKING:
            scheduler.handle_answer(step.id, "yes")
        elif step.state is State.RETURNED and roll < 0.8:
            assert step.id not in self.approved
            self.approved[step.id] = step.task
            scheduler.handle_approval(step.id)
        elif step.state is State.RETURNED:
            self.misses[step.id] += 1
            worker = self.workers.get(step.worker)
            held = step.task, step.worker
            scheduler.handle_change_request(step.id, Outcome.REVISED, "again")
            assert not (worker and worker.present) or (step.task, step.worker) == held
        elif roll < 0.1:
            self.misses[step.id] += 1
            scheduler.handle_failure(step.task, "broke")
        elif roll < 0.2:
            scheduler.handle_question(step.task, step.revision + 1, "which?")
        else:
            give_back(scheduler, step.id)

    def check(self):
        for step in self.scheduler.poll_changes():
            self.journal[step.id] = codec.encode(step)
            self.issued |= {step.task: step.id} if step.task else {}
        steps = self.scheduler.steps.values()
        load = Counter(step.worker for step in steps if step.state is State.WORKING)
        assert all(count <= self.workers[name].slots for name, count in load.items())
        present = {name for name, worker in self.workers.items() if worker.present}
        idle = {name for name in present if load[name] < self.workers[name].slots}
        for step in steps:
            subtask = step.subtask
            is_unblocked = all(id in self.approved for id in subtask.after)
            assert is_unblocked == (step.state not in (State.BLOCKED, State.SKIPPED))
            assert step.misses == self.misses[step.id] <= subtask.attempts
            assert subtask.worker in ("", step.worker) or not step.worker
            if step.state is State.READY:
                only = step.worker or subtask.worker
                assert not idle & ({only} if only else present - set(step.failed_by) or present)
            if step.state is State.WORKING and not subtask.worker:
                assert step.worker in present or not present


@pytest.mark.parametrize("first_seed", [0, 100, 200])
def test_random_plans_under_random_failures(first_seed):
    for seed in range(first_seed, first_seed + 100):
        trial = Trial(seed)
        trial.check()
        for _ in range(5000):
            if trial.scheduler.finished:
                break
            trial.act()
            trial.check()
        steps = trial.scheduler.steps
        for step in steps.values():
            if not all(id in trial.approved for id in step.subtask.after):
                assert step.state is State.SKIPPED
            elif step.id in trial.approved:
                assert (step.state, step.result) == (State.DONE, (Part(trial.approved[step.id]),))
            else:
                has_left = step.subtask.worker not in ("", *trial.workers)
                assert step.state is State.FAILED
                assert has_left or step.misses == step.subtask.attempts


def test_the_longest_chain_goes_first_and_a_return_frees_the_worker():
    scheduler = planned("w", lone=[], head=[], middle=["head"], tail=["middle"])
    assert working(scheduler) == {"head": "w"}
    give_back(scheduler, "head")
    assert working(scheduler) == {"lone": "w"}


def test_a_failed_attempt_goes_to_another_worker():
    scheduler = planned("vw", a=[])
    [first] = working(scheduler).values()
    scheduler.handle_failure(scheduler.steps["a"].task, "broke")
    assert working(scheduler)["a"] != first


def test_a_rejection_spends_no_attempt_and_fails_a_step_only_when_all_have_refused():
    scheduler = planned("vw", a=[])
    step, workers = scheduler.steps["a"], dict(scheduler.workers)
    for _ in workers:
        workers[working(scheduler)["a"]] = Worker(refusal="not allowed")
        scheduler.handle_setback(step.task, Outcome.REJECTED, "no")
        scheduler.handle_workers(workers)
    assert working(scheduler) == {}
    assert (step.state, step.attempts, step.reason) == (State.FAILED, 0, "not allowed")


def test_steps_that_lost_a_race_for_one_file_take_turns_at_no_cost():
    scheduler = planned("uvw", a=[], b=[], c=[])
    for id, path in zip(working(scheduler), ("news", "news", "other"), strict=True):
        give_back(scheduler, id)
        scheduler.steps[id].contested = (path,)
        scheduler.handle_change_request(id, Outcome.CONFLICT, "again")
    assert working(scheduler).keys() == {"a", "c"}
    give_back(scheduler, "a")
    assert working(scheduler).keys() == {"c"}
    scheduler.handle_approval("a")
    assert working(scheduler).keys() == {"b", "c"}
    assert [step.attempts for step in scheduler.steps.values()] == [1, 1, 1]


def test_results_that_nobody_judges_stop_piling_up():
    scheduler = planned("w", **{str(n): [] for n in range(MAX_UNVERIFIED + 1)})
    while now := working(scheduler):
        give_back(scheduler, *now)
    assert len(scheduler.by_state[State.READY]) == 1 and not scheduler.stalled
    scheduler.handle_approval("0")
    assert working(scheduler)


@pytest.mark.parametrize("shape", ["chain", "flat", "fan-in"])
def test_the_work_for_each_subtask_does_not_grow_with_the_plan(shape):
    def lines_run(size):
        ids = [str(n) for n in range(size)]
        after = {id: ids[at - 1 : at] if shape == "chain" else [] for at, id in enumerate(ids)}
        after |= {"last": ids} if shape == "fan-in" else {}
        lines = itertools.count()

        def trace(*_):
            next(lines)
            return trace

        previous = sys.gettrace()
        sys.settrace(trace)
        try:
            scheduler = planned("uvw", **after)
            while now := working(scheduler):
                give_back(scheduler, id := next(iter(now)))
                scheduler.handle_approval(id)
        finally:
            sys.settrace(previous)
        assert len(scheduler.by_state[State.DONE]) == len(after)
        return next(lines)

    assert lines_run(1000) < 10.5 * lines_run(100)
