"""Changing a run that has begun: an edited plan, and taking failed subtasks up again."""

from collections.abc import Mapping, Sequence

from attrs import evolve

from gossip.protocol.errors import Refusal
from gossip.protocol.work.evidence import Outcome
from gossip.protocol.work.plan import Plan, Subtask
from gossip.protocol.work.run import Run
from gossip.protocol.work.standing import in_words
from gossip.protocol.work.step import State, Step

_UNFINISHED = (State.FAILED, State.SKIPPED, State.CANCELED)


def amend(run: Run, plan: Plan | None, retry: Sequence[str] | None) -> None:
    """`retry` names the subtasks to take up again, or is empty for all. Refusing changes nothing.

    New subtasks are added. One that has started keeps its brief, worker and place, unless it is
    retried. A key of the plan that is left out keeps its value.
    """
    record, before = run.record, run.scheduler.steps
    given = {subtask.id: subtask for subtask in plan.subtasks} if plan else {}
    retried = _to_retry(run, retry) if retry is not None else set()
    edited = {id: _retried(before[id], given.get(id, before[id].subtask)) for id in retried}
    for id, subtask in given.items():
        if id not in retried and (step := _edited(before.get(id), subtask)):
            edited[id] = step
    if edited:
        if record.canceled and retry is None:
            raise Refusal(f"run {record.id} was canceled; add --retry to take it up again")
        run.replace_steps(before | edited, edited)
    keys = record.check, record.protect
    if plan:
        record.check, record.protect = plan.check or record.check, plan.protect or record.protect
    if retry is not None:
        record.canceled, record.refusals, record.rests = False, {}, {}
    if branch := record.branch:
        if plan:
            branch.setup, branch.copy = plan.setup or branch.setup, plan.copy or branch.copy
        if edited or retry is not None or keys != (record.check, record.protect):
            branch.unproven = bool(run.scheduler.by_state[State.DONE]) and not record.canceled
            branch.broken, branch.handed_back = "", False


def _to_retry(run: Run, named: Sequence[str]) -> set[str]:
    """With what they come after. Skipped steps all come too, and are skipped again if need be."""
    steps, branch = run.scheduler.steps, run.record.branch
    unfinished = {id: step for id, step in steps.items() if step.state in _UNFINISHED}
    for id in named:
        if id not in unfinished:
            why = (
                f"it {in_words(steps[id].state.value)}"
                if id in steps
                else "the run has none by that id"
            )
            raise Refusal(f"subtask {id[:64]!r} cannot be retried: {why}")
    if not unfinished and not (branch and branch.broken) and not run.record.canceled:
        raise Refusal(f"run {run.record.id} has nothing to retry: no subtask has failed")
    skipped = {id for id, step in unfinished.items() if step.state is State.SKIPPED}
    return _with_ancestors(named or list(unfinished), unfinished) | skipped


def _with_ancestors(ids: Sequence[str], among: Mapping[str, Step]) -> set[str]:
    found, queue = set(ids), list(ids)
    for id in queue:  # it grows as it is read
        new = [earlier for earlier in among[id].subtask.after if earlier in among]
        new = [earlier for earlier in new if earlier not in found]
        found.update(new)
        queue += new
    return found


def _retried(old: Step, subtask: Subtask) -> Step:
    """It gets its attempts afresh, and first the result that it has kept is checked again."""
    history = [*old.history[:-1], *map(evolve, old.history[-1:])]
    step = evolve(old, subtask=subtask, state=State.BLOCKED, history=history, round=old.round + 1)
    step.task, step.worker, step.failed_by, step.forgiven = "", "", (), old.misses
    was = old.subtask
    if not history or (subtask.brief, subtask.after) != (was.brief, was.after):
        return step
    attempt = step.attempt
    is_judged_anew = attempt.outcome is Outcome.REVISED and subtask.criteria != was.criteria
    if attempt.outcome is Outcome.REGRESSION:  # the final checks will say whether it still is one
        step.state, attempt.outcome = State.DONE, Outcome.DONE
    elif attempt.outcome is Outcome.CHECK_FAILED or (is_judged_anew and not attempt.commit):
        step.state, attempt.outcome = State.RETURNED, Outcome.RETURNED
        attempt.doubts, attempt.suspects, attempt.judge, attempt.vouched = (), (), "", False
    else:
        return step
    step.misses, step.reason, attempt.reason = old.misses - 1, "", ""
    return step


def _edited(old: Step | None, subtask: Subtask) -> Step | None:
    if old is None:
        return Step(subtask)
    was = old.subtask
    if old.state is State.DONE:  # its check is still to run on the last tip
        subtask = evolve(was, check=subtask.check)
    elif old.state.final:
        return None
    elif old.task or old.misses or old.history:
        subtask = evolve(subtask, brief=was.brief, after=was.after, worker=was.worker)
    elif subtask != was:
        return Step(subtask)
    return evolve(old, subtask=subtask, round=old.round + 1) if subtask != was else None
