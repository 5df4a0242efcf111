import itertools
import random

import pytest

from gossip.protocol.a2a import Artifact, Message, Part, Role
from gossip.protocol.work import ledger, turns
from gossip.protocol.work.availability import Availability, Candidate
from gossip.protocol.work.budget import Budget
from gossip.protocol.work.plan import Subtask
from gossip.protocol.work.record import Cause, Purpose, RunRecord
from gossip.protocol.work.rest import Halt
from gossip.protocol.work.run import Run
from gossip.protocol.work.step import State, Step
from gossip.protocol.work.tasks import Phase, Task, Verb
from gossip.protocol.work.usage import NOTHING, TokenUsage

REPLY = TokenUsage.of(60, 30, 10)


def reply(run, step, is_last):
    """One reply of a worker's model, reported twice as a restart might."""
    terms = run.terms(step)
    used = (step.report.usage if step.report.usage.tokens else NOTHING) + REPLY
    halt = Halt.BUDGET if terms.allowance.less(used).is_spent and not is_last else None
    phase, verb = (Phase.FAILED, Verb.FAIL) if halt else (Phase.WORKING, Verb.PROGRESS)
    if is_last:
        phase, verb = Phase.VERDICT, Verb.RESULT
    task = Task(
        step.task,
        False,
        b"",
        Message("", Role.USER, []),
        phase=phase,
        revision=1,
        verb=verb,
        artifacts=(Artifact("", [Part("done")]),),
        metadata=turns.as_metadata(turns.TurnReport(terms.id, used, halt=halt)),
    )
    for _ in range(2):
        run.hear(task, str)


@pytest.mark.parametrize("seed", range(40))
def test_workers_side_by_side_pass_the_budget_by_a_reply_each_at_most(seed):
    chance, ids = random.Random(seed), itertools.count()
    names, budget = "abcd"[: chance.randint(1, 4)], chance.randint(1, 5000)
    availability = Availability()
    everyone = {name: Candidate(b"", name, True, True, True, 1, False, True) for name in names}
    availability.handle_survey(everyone, 0)
    record = RunRecord("run", Purpose.PLAN, "", 0, pool=[*names], budget=Budget(budget))
    steps = [Step(Subtask(str(number), "Go", attempts=1)) for number in range(8)]
    run = Run(record, steps, availability, lambda: str(next(ids)), lambda: 1.0)
    run.update_workers()

    def play():
        replies = 0
        run.advance()
        while working := [*run.scheduler.by_state[State.WORKING].values()]:
            reply(run, chance.choice(working), is_last=chance.random() < 0.1)
            replies += 1
            run.advance()
        return replies * REPLY.tokens

    served = play()
    assert ledger.spent(record).tokens == served <= budget + len(names) * REPLY.tokens
    assert run.scheduler.finished or (record.pause.cause is Cause.BUDGET and served >= budget)
    record.budget = Budget(10**9)
    run.unpause()
    served += play()
    assert {(step.state, step.attempts) for step in steps} == {(State.DONE, 1)}
    assert sum(attempt.usage.tokens for step in steps for attempt in step.history) == served
