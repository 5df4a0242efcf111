"""Runs as clients see them."""

import shlex
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from itertools import islice
from typing import cast

from gossip.actors.mail.views import BODY_CAP, WHOLE, parts_view
from gossip.protocol.control.answers.runs import (
    AttemptView,
    BranchView,
    CheckView,
    DueView,
    OpenedRun,
    PauseView,
    RunState,
    RunSummary,
    SubtaskView,
    WholeRun,
)
from gossip.protocol.work.evidence import Attempt, CheckRun
from gossip.protocol.work.record import Branch, Pause, Purpose, RunRecord, SpawnedWorker
from gossip.protocol.work.run import Run, token
from gossip.protocol.work.step import State, Step

_DUE_AT_ONCE = 16
_ALL_RESULTS = 4 << 20  # characters, shared out among the subtasks
_LINE = 200


def summary(record: RunRecord, counts: Mapping[str, int]) -> RunSummary:
    present = {State(state) for state, count in counts.items() if count}
    ended = "done" if present == {State.DONE} else "failed"
    has_ended = all(state.final for state in present)
    return {
        "run": record.id,
        "state": ended if has_ended else "paused" if record.pause else "waiting",
        "ended": has_ended,
        "kind": record.purpose.value,
        "goal": record.goal[:BODY_CAP],
        "canceled": record.canceled,
        "created": round(record.created, 3),
        "counts": {state: count for state, count in counts.items() if count},
        "plan": record.source or None,
        "branch": f"gossip/{record.id}" if record.branch else None,
        "commit": record.branch.tip if record.branch else None,
        "tip": record.branch.tip if record.branch else None,
        "pause": _pause_view(record.pause) if record.pause and not has_ended else None,
    }


def _pause_view(pause: Pause) -> PauseView:
    return {"cause": pause.cause.value, "reason": pause.reason, "until": pause.until or None}


def attempt_view(attempt: Attempt, names: Mapping[str, str], cap: int) -> AttemptView:
    return {
        "worker": names.get(attempt.worker, attempt.worker[:8]),
        "outcome": attempt.outcome.value,
        "began": round(attempt.began, 3),
        "seconds": round(attempt.seconds, 3),
        "reason": attempt.reason[:cap] or None,
        "transcript": attempt.transcript or None,
        "checks": [_check_view(check, cap) for check in attempt.checks],
    }


def _check_view(check: CheckRun, cap: int) -> CheckView:
    return {
        "command": check.command,
        "status": check.status,
        "seconds": check.seconds,
        "output": check.output if len(check.output) <= cap else f"…{check.output[-cap:]}",
        "tree": check.tree or None,
        "without": [*check.without],
        "by_owner": check.by_owner,
    }


def awaiting(step: Step) -> str | None:
    if step.state is not State.RETURNED:
        return "answer" if step.state is State.ASKING else None
    return "check" if step.subtask.check else "verdict" if step.subtask.criteria else "merge"


def step_view(step: Step, names: Mapping[str, str], cap: int = _LINE) -> SubtaskView:
    result, worker = parts_view(list(step.result), cap), step.worker or step.subtask.worker
    view: SubtaskView = {
        "id": step.id,
        "state": step.state.value,
        "worker": names.get(worker, worker[:8]) or None,
        "attempts": step.attempts,
        "result": result["text"] if step.result else None,
        "after": [*step.subtask.after],
        "task": step.task or None,
        "awaiting": awaiting(step),
        "reason": step.reason[:cap] or None,
        "history": [attempt_view(attempt, names, cap) for attempt in step.history],
    }
    beyond = {key: value for key, value in result.items() if key in ("truncated", "body", "files")}
    return view | cast(SubtaskView, beyond)


def due_view(step: Step, names: Mapping[str, str]) -> DueView:
    subtask = step.subtask
    return {
        **step_view(step, names, WHOLE),
        "token": token(step),
        "brief": subtask.brief[:BODY_CAP],
        "criteria": subtask.criteria[:BODY_CAP],
        "check": subtask.check,
        "question": step.question[:BODY_CAP],
    }


def due(run: Run, skip: Collection[str] = ()) -> RunState:
    """What an attending command needs. Its cost does not grow with the plan."""
    scheduler, record = run.scheduler, run.record
    names = {worker: candidate.name for worker, candidate in run.availability.candidates.items()}
    steps = islice((step for step in _due(run) if token(step) not in skip), _DUE_AT_ONCE)
    return {
        **summary(record, {state.value: len(s) for state, s in scheduler.by_state.items()}),
        "due": [due_view(step, names) for step in steps],
        "stalled": scheduler.stalled and not record.pause,
        "git": _branch_view(record.branch, run.needs_bundle) if record.branch else None,
    }


def _branch_view(branch: Branch, needs_bundle: bool) -> BranchView:
    return {
        "repository": branch.repository,
        "start": branch.start,
        "tip": branch.tip,
        "seen": branch.seen,
        "bundles": [*branch.bundles],
        "needs_bundle": needs_bundle,
        "bundled": branch.bundled,
        "checkout": branch.checkout,
        "folder": branch.folder,
        "setup": branch.setup,
        "copy": [*branch.copy],
    }


def opened(run: Run, idle: list[SpawnedWorker]) -> OpenedRun:
    return {
        **due(run),
        "crew": [{"name": w.name, "fingerprint": w.fingerprint, "spec": w.spec} for w in idle],
        "has_crew": bool(run.record.crew),
        "write": run.record.write or bool(run.record.branch),
    }


def whole(run: Run, names: Mapping[str, str]) -> WholeRun:
    steps = run.scheduler.steps.values()
    cap = WHOLE if run.record.purpose is not Purpose.PLAN else BODY_CAP
    cap = max(_LINE, min(cap, _ALL_RESULTS // len(steps)))
    return {**due(run), "subtasks": [step_view(step, names, cap) for step in steps]}


def notice(run: Run) -> str:
    """What wakes the owner, if anything should. It holds none of a worker's words."""
    record, scheduler = run.record, run.scheduler
    kinds = Counter(awaiting(step) for step in _due(run))
    if scheduler.finished:
        news = "has ended, and its report is ready"
    elif kinds or run.needs_bundle:
        news = "awaits " + (", ".join(f"{n} {kind}(s)" for kind, n in kinds.items()) or "a bundle")
    elif record.pause:
        if record.pause.until:
            return ""
        news = "is paused until you resume it"
    elif scheduler.stalled:
        news = "has no worker that is there"
    else:
        return ""
    words = (
        ["orchestrate", record.source] if record.purpose is Purpose.PLAN else [record.purpose.value]
    )
    command = shlex.join(["gossip", *filter(None, words), "--resume", record.id])
    return f"run {record.id} {news}: `{command}`"


def _due(run: Run) -> Iterator[Step]:
    yield from run.scheduler.by_state[State.ASKING].values()
    yield from run.scheduler.by_state[State.RETURNED].values()
