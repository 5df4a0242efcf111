"""Whatever happens to a git run, `done` means that its tip passes every check."""

import itertools
import random
from collections import Counter

from attrs import evolve

from gossip.protocol import codec
from gossip.protocol.a2a import Part
from gossip.protocol.work import amendment, proof
from gossip.protocol.work.availability import Availability
from gossip.protocol.work.evidence import CheckRun, Doubt, Outcome
from gossip.protocol.work.plan import Subtask
from gossip.protocol.work.proof import FinalFinding, Finding, Verdict
from gossip.protocol.work.record import Branch, Purpose, RunRecord
from gossip.protocol.work.run import Run, VerifierTerms, awaiting, checks_of, token
from gossip.protocol.work.scheduler import Worker
from gossip.protocol.work.step import State, Step


class World:
    """A tree is the set of checks that pass on it. A change mends some, and may break others."""

    def __init__(self, seed):
        self.random = rng = random.Random(seed)
        self.numbers, self.ids = itertools.count(), [f"s{n}" for n in range(rng.randint(1, 6))]
        self.passing, self.broken_by = {"start": frozenset({"plan"})}, {}
        self.changes, self.in_flight, self.approved = {}, [], set()
        record = RunRecord("run", Purpose.PLAN, "", 0, branch=Branch("", "start", "start"))
        record.check = rng.choice(["", "plan"])
        self.journal = {
            id: codec.encode(Step(self.subtask(id, self.ids[:at])))
            for at, id in enumerate(self.ids)
        }
        self.record = codec.encode(record)
        self.crash()

    def subtask(self, id, earlier):
        rng = self.random
        after = tuple(rng.sample(earlier, min(len(earlier), rng.randint(0, 2))))
        return Subtask(id, "do", rng.choice(["", "", "good"]), rng.choice([id, id, ""]), after)

    def crash(self):
        steps = [codec.decode(Step, saved) for saved in self.journal.values()]
        record = codec.decode(RunRecord, self.record)
        self.run = Run(record, steps, Availability(), lambda: str(next(self.numbers)), lambda: 1.0)
        self.run.verifier = None, VerifierTerms("", ("plan", *self.ids))
        self.save()

    def save(self):
        self.run.scheduler.handle_workers({"v": Worker(2), "w": Worker()})
        self.run.advance()
        self.journal |= {id: codec.encode(step) for id, step in self.run.unsaved.items()}
        self.run.unsaved, self.record = {}, codec.encode(self.run.record)

    @property
    def tip(self):
        return self.run.record.branch.tip

    def commit(self, mends, breaks, by):
        commit = f"c{next(self.numbers)}"
        self.passing[commit] = (self.passing[self.tip] | mends) - breaks
        self.broken_by[commit] = self.broken_by.get(self.tip, {}) | dict.fromkeys(breaks, by)
        return commit

    def checked(self, commands, commit):
        """Now and then the verifier is at fault, and leaves a check out."""
        ran = (command for command in commands if self.random.random() < 0.95)
        return tuple(CheckRun(c, int(c not in self.passing[commit]), 0, "", commit) for c in ran)

    def act(self):
        rng, run, roll = self.random, self.run, self.random.random()
        if roll < 0.05:
            self.crash()
        elif roll < 0.07:
            proof.take_user_commits(run, self.tip, self.commit(set(), {rng.choice(self.ids)}, ""))
        elif self.in_flight and roll < 0.6:  # findings come late, and in any order
            self.in_flight.pop(rng.randrange(len(self.in_flight)))(run)
        elif run.awaits_proof:
            self.examine_tip()
        else:
            self.move(rng.choice([s for s in run.scheduler.steps.values() if s.state.under_way]))
        self.save()

    def move(self, step):
        rng, run, roll = self.random, self.run, self.random.random()
        if step.state is State.WORKING and roll < 0.1:
            run.scheduler.handle_failure(step.task, "broke")
        elif step.state is State.WORKING and roll < 0.2:
            run.scheduler.handle_setback(step.task, Outcome.FAULT, "the disk is full")
        elif step.state is State.WORKING:
            others = rng.sample([*self.ids, "plan"], rng.random() < 0.3)
            self.changes[step.id] = set(self.ids if rng.random() < 0.4 else [step.id]), set(others)
            self.approved.discard(step.id)
            run.scheduler.handle_result(step.task, step.revision + 1, [Part("done")])
        elif awaiting(run.record, step) == "verdict":
            self.approved |= {step.id} if roll < 0.7 else set()
            assert proof.take_verdict(run, step.id, token(step), Verdict(roll < 0.7, "no"))
        else:
            id, of, finding = step.id, token(step), self.examine(step)
            self.in_flight.append(lambda run: proof.take_finding(run, id, of, finding))

    def examine(self, step):
        if step.attempt.base != self.tip and self.random.random() < 0.3:
            return Finding(Outcome.CONFLICT, "again", onto=self.tip, conflicts=("news",))
        commit = self.commit(*self.changes[step.id], step.id)
        checks = self.checked(checks_of(self.run.record, step), commit)
        finding = Finding(Outcome.DONE, "", checks, onto=self.tip, commit=commit, tree=commit)
        if any(check.status for check in checks):
            return evolve(finding, outcome=Outcome.CHECK_FAILED)
        if step.subtask.criteria and not step.attempt.judge and self.random.random() < 0.9:
            return evolve(finding, outcome=Outcome.RETURNED, doubts=(Doubt.CRITERIA,))
        return finding

    def examine_tip(self):
        checks = self.checked([check.command for check in proof.final_checks(self.run)], self.tip)
        finding = FinalFinding(self.tip, self.tip, checks)
        for check in (check for check in checks if check.status):
            culprit = self.broken_by[self.tip].get(check.command, "")
            finding = evolve(finding, failure="it broke", culprit=culprit)
        self.in_flight.append(lambda run: proof.take_final_finding(run, finding))

    def finish(self):
        """Says whether it is done."""
        for _ in range(5000):
            if self.run.finished:
                states = {step.state for step in self.run.scheduler.steps.values()}
                return states == {State.DONE} and not self.run.record.branch.broken
            self.act()
        raise AssertionError("the run never ended")


def test_done_means_that_the_tip_passes_every_check():
    seen = Counter()
    for seed in range(150):
        world = World(seed)
        if not (is_done := world.finish()):
            amendment.amend(world.run, None, [])
            world.save()
            is_done = world.finish()
            seen["retried"] += is_done
        steps = world.run.scheduler.steps.values()
        for step in steps:
            outcomes = [attempt.outcome for attempt in step.history]
            assert step.misses == sum(outcome.costs_attempt for outcome in outcomes), seed
            seen.update(outcome.value for outcome in outcomes if is_done)
            if is_done:
                assert set(checks_of(world.run.record, step)) <= world.passing[world.tip], seed
                assert step.id in world.approved or not step.subtask.criteria, seed
    assert all(seen[kind] > 5 for kind in ("retried", "conflict", "regression", "revised", "fault"))
