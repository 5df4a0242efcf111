"""Runs as clients see them."""

import shlex
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import islice, takewhile

from gossip.actors.mail.views import BODY_CAP, WHOLE, parts_view
from gossip.actors.orchestrator import spending
from gossip.protocol.control.answers.runs import (
    Assignment,
    AttemptView,
    BranchView,
    CheckView,
    DueView,
    FinalChecks,
    FinalCheckView,
    OpenedRun,
    PauseView,
    RunEvent,
    RunState,
    RunSummary,
    SubtaskView,
    WholeRun,
    WorkerView,
)
from gossip.protocol.control.answers.usage import budget_view, usage_view
from gossip.protocol.work import ledger, proof
from gossip.protocol.work.availability import Candidate
from gossip.protocol.work.evidence import Attempt, CheckRun, flaky
from gossip.protocol.work.plan import Subtask
from gossip.protocol.work.record import Branch, Pause, Purpose, RunRecord, SpawnedWorker
from gossip.protocol.work.run import Run, awaiting, checks_of, token
from gossip.protocol.work.scheduler import Transition
from gossip.protocol.work.step import State, Step
from gossip.protocol.work.usage import UNKNOWN, total

_DUE_AT_ONCE = 16
_ALL_RESULTS = 4 << 20  # characters, shared out among the subtasks
_LINE = 200


def summary(record: RunRecord, counts: Mapping[str, int]) -> RunSummary:
    present = {State(state) for state, count in counts.items() if count}
    branch = record.branch
    is_sound = present == {State.DONE} and not record.canceled and not (branch and branch.broken)
    ended = "done" if is_sound else "failed"
    has_ended = all(state.final for state in present) and not (branch and branch.unproven)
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
        "flags": [*record.flags],
        "branch": record.branch_name if record.branch else None,
        "start": branch.start if branch else None,
        "commit": record.branch.tip if record.branch else None,
        "tip": record.branch.tip if record.branch else None,
        "pause": _pause_view(record.pause) if record.pause and not has_ended else None,
        "usage": usage_view(ledger.spent(record)),
        "budget": budget_view(record.budget),
        "left": budget_view(ledger.left(record)),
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
        "usage": usage_view(attempt.usage),
        "judge": attempt.judge or None,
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
        "read_result": check.read_result,
    }


def step_view(
    record: RunRecord, step: Step, names: Mapping[str, str], cap: int = _LINE
) -> SubtaskView:
    result, history = parts_view(list(step.result), cap), step.history
    latest, landed = history[-1:], [attempt for attempt in history if attempt.commit]
    is_unassigned = step.state in (State.BLOCKED, State.READY) or not history
    worker = step.worker or (step.subtask.worker if is_unassigned else history[-1].worker)
    attachments = result.get("files", [])
    changed = sorted({path for attempt in (*landed, *latest) for path in attempt.files})
    view: SubtaskView = {
        "id": step.id,
        "title": step.subtask.subject,
        "state": step.state.value,
        "worker": names.get(worker, worker[:8]) or None,
        "attempts": step.attempts,
        "result": result["text"] if step.result else None,
        "attachments": attachments,
        "files": changed if record.branch else [file["name"] for file in attachments],
        "commit": landed[-1].commit if landed else None,
        "evidence": _evidence(history[-1]) if step.state is State.DONE and history else None,
        "flaky": flaky(check for attempt in history for check in attempt.checks),
        "notes": [note for attempt in latest for note in attempt.notes],
        "after": [*step.subtask.after],
        "task": step.task or None,
        "awaiting": awaiting(record, step),
        "reason": step.reason[:cap] or None,
        "history": [attempt_view(attempt, names, cap) for attempt in history],
        "usage": usage_view(total(attempt.usage or UNKNOWN for attempt in history)),
        "action": (step.state is State.WORKING and step.report.action) or None,
        "acted": (step.state is State.WORKING and step.report.acted) or None,
    }
    if result.get("truncated"):
        view["truncated"] = True
    if "body" in result:
        view["body"] = result["body"]
    return view


def _evidence(attempt: Attempt) -> str:
    """A check that the owner says has passed is the owner's judgement."""
    is_checked = any(not check.status and not check.by_owner for check in attempt.checks)
    kinds = ["checked"] * is_checked + ["judged"] * bool(attempt.judge)
    return " and ".join(kinds) or "unchecked"


def due_view(run: Run, step: Step, names: Mapping[str, str]) -> DueView:
    subtask, attempt = step.subtask, step.attempt
    return {
        **step_view(run.record, step, names, WHOLE),
        "token": token(step),
        "yours": run.is_for_owner(step),
        "brief": _marked(subtask.brief),
        "criteria": _marked(subtask.criteria),
        "check": subtask.check,
        "checks": checks_of(run.record, step),
        "question": _marked(step.question),
        "doubts": [doubt.value for doubt in attempt.doubts],
        "suspects": [*attempt.suspects],
        "may_change": [*subtask.may_change],
        "read_only": subtask.read_only,
        "onto": attempt.onto,
        "has_landed": bool(attempt.commit),
        "vouched": attempt.vouched,
    }


def _marked(words: str) -> str:
    left = len(words) - BODY_CAP
    return f"{words[:BODY_CAP]}\n[cut: {left:,} more characters]" if left > 0 else words


def handed_back_tip(run: Run) -> DueView | None:
    """Final checks that the verifier may not run fall to the owner, as a subtask's would."""
    branch = run.record.branch
    if not (branch and branch.handed_back and run.awaits_proof):
        return None
    commands = list(dict.fromkeys(check.command for check in proof.final_checks(run)))
    if run.may_verify(commands):
        return None
    subtask = Subtask(run.record.branch_name, "Run the checks on the last tip")
    view = due_view(run, Step(subtask, State.RETURNED), {})
    view["token"], view["checks"] = proof.final_token(run, branch), commands
    return view | {"yours": True, "awaiting": "check", "has_landed": True, "history": []}


def due(run: Run, skip: Collection[str] = (), after: float | None = None) -> RunState:
    """What an attending command needs. Its cost does not grow with the plan."""
    state = _state(run, sorted(_due(run), key=lambda step: not run.is_for_owner(step)), skip)
    state["due"] += filter(None, [handed_back_tip(run)])
    if after is not None:
        names = _names(run)
        new = takewhile(lambda each: each.time > after, reversed(run.transitions))
        state["events"] = [_event(run.record, each, names) for each in new][::-1]
    return state


def work(run: Run, skip: Collection[str]) -> RunState:
    """What the verifier can do. Checks that the owner ran come first, before the tip moves on."""
    steps = [step for step in _due(run) if not run.is_for_owner(step)]
    return _state(run, sorted(steps, key=lambda step: not step.attempt.vouched), skip)


def _state(run: Run, steps: Iterable[Step], skip: Collection[str]) -> RunState:
    scheduler, record, names = run.scheduler, run.record, _names(run)
    shown = islice((step for step in steps if token(step) not in skip), _DUE_AT_ONCE)
    terms = run.verifier[1] if run.verifier else None
    return {
        **summary(record, {state.value: len(s) for state, s in scheduler.by_state.items()}),
        "due": [due_view(run, step, names) for step in shown],
        "working": [_assignment(run, s, names) for s in scheduler.by_state[State.WORKING].values()],
        "events": [],
        "attended": bool(run.watchers),
        "stalled": scheduler.stalled and not record.pause,
        "git": _branch_view(run, record.branch, skip) if record.branch else None,
        "verifier": {"id": terms.id, "commands": [*terms.commands], "options": terms.options}
        if terms
        else None,
    }


def _names(run: Run) -> dict[str, str]:
    spawned = {worker.fingerprint: worker.name for worker in run.record.crew}
    return spawned | {key: each.name for key, each in run.availability.candidates.items()}


def _assignment(run: Run, step: Step, names: Mapping[str, str]) -> Assignment:
    seconds = round(max(0, run.clock() - step.since), 1) if step.since else 0
    worker = names.get(step.worker, step.worker[:8])
    return {
        "id": step.id,
        "worker": worker,
        "seconds": seconds,
        "action": step.report.action or None,
        "action_age": round(max(0, run.clock() - acted), 1)
        if (acted := step.report.acted)
        else None,
    }


def _event(record: RunRecord, transition: Transition, names: Mapping[str, str]) -> RunEvent:
    return {
        "event": transition.state.value,
        "run": record.id,
        "time": transition.time,
        "subtask": transition.subtask,
        "worker": names.get(transition.worker, transition.worker[:8]) or None,
        "outcome": transition.outcome.value if transition.outcome else None,
        "reason": transition.reason[-_LINE:] or None,
    }


def final_checks(run: Run) -> FinalChecks:
    steps = run.scheduler.steps
    return {
        "checks": [_final_view(check, steps[check.subtask]) for check in proof.final_checks(run)],
        "landed": {
            attempt.commit: {"subtask": id, "accepted": [*attempt.suspects]}
            for id, step in steps.items()
            for attempt in step.history
            if attempt.commit
        },
    }


def _final_view(check: proof.FinalCheck, step: Step) -> FinalCheckView:
    result = parts_view(list(step.result), WHOLE)
    return {
        "command": check.command,
        "subtask": check.subtask,
        "result": result["text"],
        "body": result.get("body"),
        "commit": check.commit,
        "passed": _check_view(check.passed, WHOLE) if check.passed else None,
    }


def _branch_view(run: Run, branch: Branch, skip: Collection[str]) -> BranchView:
    final = proof.final_token(run, branch)
    is_final_due = run.awaits_proof and final not in skip and not handed_back_tip(run)
    return {
        "repository": branch.repository,
        "start": branch.start,
        "tip": branch.tip,
        "seen": branch.seen,
        "bundles": [*branch.bundles],
        "bundled": branch.bundled,
        "checkout": branch.checkout,
        "folder": branch.folder,
        "setup": branch.setup,
        "copy": [*branch.copy],
        "needs_bundle": run.needs_bundle,
        "has_remote_code": branch.has_remote_code,
        "protect": [*run.record.protect],
        "accepted": branch.accepted or branch.start,
        "final": final if is_final_due else None,
    }


def worker_view(candidate: Candidate) -> WorkerView:
    return {"name": candidate.name, "interactive": not candidate.headless, "spec": None}


def spawned_view(name: str, spec: str) -> WorkerView:
    return {"name": name, "interactive": False, "spec": spec}


def _workers(run: Run) -> list[WorkerView]:
    crew, candidates = run.record.crew, run.availability.candidates
    spawned = {worker.fingerprint for worker in crew}
    members = [candidates[key] for key in run.scheduler.workers if key not in spawned]
    return [*map(worker_view, members), *(spawned_view(w.name, w.spec) for w in crew)]


def opened(run: Run, owner: str, idle: list[SpawnedWorker]) -> OpenedRun:
    record = run.record
    checks = [check for step in run.scheduler.steps.values() for check in checks_of(record, step)]
    commands = dict.fromkeys([record.branch.setup if record.branch else "", *checks])
    return {
        **due(run),
        "crew": [{"name": w.name, "fingerprint": w.fingerprint, "spec": w.spec} for w in idle],
        "has_crew": bool(run.record.crew),
        "write": run.record.write or bool(run.record.branch),
        "owner": owner,
        "workers": _workers(run),
        "commands": [command for command in commands if command],
    }


def whole(run: Run, names: Mapping[str, str]) -> WholeRun:
    steps = run.scheduler.steps.values()
    cap = WHOLE if run.record.purpose is not Purpose.PLAN else BODY_CAP
    cap = max(_LINE, min(cap, _ALL_RESULTS // len(steps)))
    branch = run.record.branch
    final = branch.checks if branch and run.finished else ()
    return {
        **due(run),
        "subtasks": [step_view(run.record, step, names, cap) for step in steps],
        "workers": _workers(run),
        "checks": [_check_view(check, cap) for check in final],
        "flaky": flaky(final),
        "usage_by_worker": spending.by_worker(run.record, {**_names(run), **names}),
        "resting": spending.resting(run, _names(run)),
        "reason": (branch and branch.broken) or None,
    }


def notice(run: Run) -> str:
    """What wakes the owner, if anything should. It holds none of a worker's words."""
    record, scheduler = run.record, run.scheduler
    steps = (step for step in _due(run) if not run.verifier or run.is_for_owner(step))
    kinds = Counter(str(awaiting(record, step)).replace("merge", "commit") for step in steps)
    if run.finished:
        news = "has ended, and its report is ready"
    elif kinds:
        news = "awaits " + ", ".join(f"{n} {kind}{'s' * (n > 1)}" for kind, n in kinds.items())
    elif handed_back_tip(run) or (run.awaits_proof and not run.verifier):
        news = "awaits its final checks"
    elif run.needs_bundle and not run.verifier:
        news = "must send its latest commit to a worker"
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
    command = shlex.join(["gossip", *filter(None, words), "--resume", record.id, *record.flags])
    return f"run {record.id} {news}: `{command}`"


def _due(run: Run) -> Iterator[Step]:
    yield from run.scheduler.by_state[State.ASKING].values()
    yield from run.scheduler.by_state[State.RETURNED].values()
