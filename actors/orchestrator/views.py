"""Runs as clients see them."""

import shlex
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from itertools import islice

from attrs import asdict

from gossip.actors.calls import Json
from gossip.actors.orchestrator.run import Run, token
from gossip.actors.store.runs import Head, Purpose
from gossip.actors.views import BODY_CAP, WHOLE, parts_view
from gossip.protocol.plan_scheduler import State, Step

_DUE_AT_ONCE = 16
_ALL_RESULTS = 4 << 20  # characters, shared out among the subtasks
_LINE = 200


def summary(head: Head, counts: Mapping[str, int]) -> Json:
    present = {State(state) for state, count in counts.items() if count}
    ended = "done" if present == {State.DONE} else "failed"
    return {
        "run": head.id,
        "state": ended if all(state.final for state in present) else "waiting",
        "kind": head.purpose.value,
        "goal": head.goal[:BODY_CAP],
        "canceled": head.canceled,
        "created": round(head.created, 3),
        "counts": {state: count for state, count in counts.items() if count},
        "plan": head.source or None,
        "branch": f"gossip/{head.id}" if head.branch else None,
        "commit": head.branch.tip if head.branch else None,
    }


def awaiting(step: Step) -> str | None:
    if step.state is not State.RETURNED:
        return "answer" if step.state is State.ASKING else None
    return "check" if step.subtask.check else "verdict" if step.subtask.criteria else "merge"


def step_view(step: Step, names: Mapping[str, str], cap: int = _LINE) -> Json:
    result, worker = parts_view(list(step.result), cap), step.worker or step.subtask.worker
    return {
        "id": step.id,
        "state": step.state.value,
        "worker": names.get(worker, worker[:8]) or None,
        "attempts": step.attempts,
        "result": result.pop("text") if step.result else None,
        "after": step.subtask.after,
        "task": step.task or None,
        "awaiting": awaiting(step),
        "reason": step.reason[:cap] or None,
        **{key: result[key] for key in ("truncated", "body", "files") if key in result},
    }


def due_view(step: Step, names: Mapping[str, str]) -> Json:
    subtask = step.subtask
    return step_view(step, names, WHOLE) | {
        "token": token(step),
        "brief": subtask.brief[:BODY_CAP],
        "criteria": subtask.criteria[:BODY_CAP],
        "check": subtask.check,
        "question": step.question[:BODY_CAP],
    }


def due(run: Run, skip: Collection[str] = ()) -> Json:
    """What an attending command needs. Its cost does not grow with the plan."""
    scheduler, head = run.scheduler, run.head
    names = {worker: candidate.name for worker, candidate in run.roll.candidates.items()}
    steps = islice((step for step in _due(run) if token(step) not in skip), _DUE_AT_ONCE)
    return summary(head, {state.value: len(s) for state, s in scheduler.by_state.items()}) | {
        "due": [due_view(step, names) for step in steps],
        "stalled": scheduler.stalled,
        "git": head.branch and asdict(head.branch) | {"needs_bundle": run.needs_bundle},
    }


def whole(run: Run, names: Mapping[str, str]) -> Json:
    steps = run.scheduler.steps.values()
    cap = WHOLE if run.head.purpose is not Purpose.PLAN else BODY_CAP
    cap = max(_LINE, min(cap, _ALL_RESULTS // len(steps)))
    return due(run) | {"subtasks": [step_view(step, names, cap) for step in steps]}


def notice(run: Run) -> str:
    """What wakes the owner, if anything should. It holds none of a worker's words."""
    head, scheduler = run.head, run.scheduler
    kinds = Counter(awaiting(step) for step in _due(run))
    if scheduler.finished:
        news = "has ended, and its report is ready"
    elif kinds or run.needs_bundle:
        news = "awaits " + (", ".join(f"{n} {kind}(s)" for kind, n in kinds.items()) or "a bundle")
    elif scheduler.stalled:
        news = "has no worker that is there"
    else:
        return ""
    words = ["orchestrate", head.source] if head.purpose is Purpose.PLAN else [head.purpose.value]
    command = shlex.join(["gossip", *filter(None, words), "--resume", head.id])
    return f"run {head.id} {news}: `{command}`"


def _due(run: Run) -> Iterator[Step]:
    yield from run.scheduler.by_state[State.ASKING].values()
    yield from run.scheduler.by_state[State.RETURNED].values()
