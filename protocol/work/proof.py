"""What makes a subtask done, and a run.

The verifier reports what it found, and the owner or a planner gives verdicts. Neither is taken at
its word for the rest: a result is approved only with a pass of each of its checks on the very tree
that lands, and a git run ends as done only with a pass of each distinct check on its last tip.
"""

from collections.abc import Iterable, Sequence

from attrs import evolve, frozen

from gossip.protocol.errors import Refusal
from gossip.protocol.work.evidence import CheckRun, Doubt, Outcome
from gossip.protocol.work.record import Branch
from gossip.protocol.work.run import Run, awaiting, checks_of, nothing_from, token
from gossip.protocol.work.step import State, Step

OWNER = "owner"  # as a judge
_OUTPUT_OF_A_PASS = 1000  # characters that the run's own record keeps


@frozen
class Finding:
    """What the verifier made of a result. One that is still RETURNED needs its owner."""

    outcome: Outcome
    feedback: str = ""
    checks: tuple[CheckRun, ...] = ()
    doubts: tuple[Doubt, ...] = ()
    suspects: tuple[str, ...] = ()
    onto: str = ""  # the tip that its change was applied to
    commit: str = ""  # what that made
    tree: str = ""
    files: dict[str, str] | None = None
    notes: tuple[str, ...] = ()
    conflicts: tuple[str, ...] = ()
    remote_feedback: str = ""  # for a worker of another home, if it may not be sent `feedback`


@frozen
class Verdict:
    approved: bool
    feedback: str = ""
    judge: str = OWNER
    tree: str = ""  # on which the owner ran any checks that were handed back


@frozen
class FinalCheck:
    command: str
    subtask: str  # whose result it is given
    commit: str  # the latest on which it passed, if it has
    passed: CheckRun | None


@frozen
class FinalFinding:
    """What the verifier made of the last tip."""

    tip: str
    tree: str
    checks: tuple[CheckRun, ...] = ()
    failure: str = ""
    culprit: str = ""  # the subtask that caused it
    suspects: tuple[str, ...] = ()  # the protected paths without whose changes it fails
    exempt: tuple[str, ...] = ()  # checks whose scripts use GOSSIP_BASE
    remote_failure: str = ""  # as `Finding.remote_feedback`


def take_finding(run: Run, id: str, of: str, finding: Finding) -> bool:
    """Says whether it still applied. If not, the result falls due again."""
    if not (step := _claim(run, id, of)):
        return False
    branch, attempt, outcome = run.record.branch, step.attempt, finding.outcome
    if branch and finding.onto != branch.tip:
        return False
    attempt.checks += finding.checks
    attempt.onto, attempt.notes = finding.onto, finding.notes
    attempt.files = finding.files or {}
    if outcome is Outcome.RETURNED:
        attempt.doubts, attempt.suspects = finding.doubts, finding.suspects
        attempt.judge, attempt.vouched = "", False
        run.record.unseen = True
        run.scheduler.announce(step)
    elif outcome is Outcome.FAILED and step.task:
        run.scheduler.handle_failure(step.task, nothing_from(step))
    elif outcome is not Outcome.DONE:
        step.contested = tuple(sorted({*step.contested, *finding.conflicts}))
        if outcome is Outcome.CONFLICT and branch and attempt.base == branch.tip:
            outcome = Outcome.UNFIT  # nothing landed while it worked, so it lost no race
        run.scheduler.handle_change_request(id, outcome, finding.feedback, finding.remote_feedback)
    elif _is_proven(run, step, finding.tree):
        attempt.tree, attempt.suspects = finding.tree, finding.suspects
        if branch:
            attempt.commit = finding.commit if finding.commit != branch.tip else ""
            branch.tip, branch.unproven = finding.commit, True
        run.scheduler.handle_approval(id)
    else:
        return False
    return True


def take_verdict(run: Run, id: str, of: str, verdict: Verdict) -> bool:
    """In a git run, an approved result still has to land, which may mean checking it again."""
    branch = run.record.branch
    if branch and id == run.record.branch_name:
        return _take_final_verdict(run, branch, of, verdict)
    if verdict.approved and (step := run.scheduler.steps.get(id)):
        kind = awaiting(run.record, step)
        if kind == "merge" or (kind == "check" and not run.is_for_owner(step)):
            raise Refusal(f"subtask {id!r} needs no verdict now: it is still being verified")
    if not (step := _claim(run, id, of)):
        return False
    attempt, kind = step.attempt, awaiting(run.record, step)
    run.shown.pop(id, None)
    if not verdict.approved:
        run.scheduler.handle_change_request(id, Outcome.REVISED, verdict.feedback)
        return True
    if kind == "check":  # they were handed back
        attempt.checks += _vouched(checks_of(run.record, step), verdict.tree)
        attempt.vouched = True
    attempt.judge = verdict.judge
    if branch and attempt.commit:  # it had landed, and the final checks raised the doubt
        branch.accepted = branch.tip
        run.scheduler.handle_approval(id)
    elif not branch and _is_proven(run, step, ""):
        run.scheduler.handle_approval(id)
    return True


def final_checks(run: Run) -> list[FinalCheck]:
    """Each distinct check of what is done. One that depends on its subtask counts for each."""
    found: dict[tuple[str, str], FinalCheck] = {}
    for step in sorted(run.scheduler.by_state[State.DONE].values(), key=lambda step: step.since):
        attempt = step.history[-1] if step.history else None
        for command in checks_of(run.record, step):
            if "GOSSIP_BASE" in command:  # it is about one change, and not about a tree
                continue
            passed = _pass_of(attempt.checks, command, attempt.tree) if attempt else None
            commit = attempt.commit or attempt.onto if attempt and passed else ""
            is_personal = "GOSSIP_SUBTASK" in command or bool(passed and passed.read_result)
            found[command, step.id * is_personal] = FinalCheck(command, step.id, commit, passed)
    return list(found.values())


def take_final_finding(run: Run, finding: FinalFinding) -> None:
    branch = run.record.branch
    if not branch or not run.awaits_proof:
        return
    branch.round += 1
    if finding.tip != branch.tip:
        return
    branch.checks, branch.tree = tuple(map(_shortened, finding.checks)), finding.tree
    culprit = run.scheduler.by_state[State.DONE].get(finding.culprit)
    if finding.failure and culprit:
        _reopen(run, culprit, finding)
    elif finding.failure:
        branch.unproven, branch.broken = False, finding.failure
    elif all(
        check.command in finding.exempt or _pass_of(finding.checks, check.command, finding.tree)
        for check in final_checks(run)
    ):
        branch.unproven, branch.broken = False, ""
    else:
        branch.handed_back = run.record.unseen = True


def take_user_commits(run: Run, onto: str, tip: str) -> None:
    """The user has committed on the run's branch, and the run builds on that."""
    if not (branch := run.record.branch):
        return
    branch.round += 1
    if branch.tip == onto:
        branch.tip, branch.unproven, branch.handed_back = tip, True, False


def final_token(run: Run, branch: Branch) -> str:
    return f"{run.record.branch_name}:{branch.tip}:{branch.round}"


def _reopen(run: Run, step: Step, finding: FinalFinding) -> None:
    attempt = step.attempt
    attempt.checks += tuple(check for check in finding.checks if check.status)[-1:]
    step.round += 1
    if finding.suspects:
        attempt.doubts, attempt.suspects = (Doubt.PROTECTED,), finding.suspects
        attempt.judge, attempt.vouched, run.record.unseen = "", False, True
    run.scheduler.handle_reopening(step.id)
    if not finding.suspects:
        run.scheduler.handle_change_request(
            step.id, Outcome.REGRESSION, finding.failure, finding.remote_failure
        )


def _take_final_verdict(run: Run, branch: Branch, of: str, verdict: Verdict) -> bool:
    if not (run.awaits_proof and branch.handed_back and of == final_token(run, branch)):
        return False
    branch.unproven = branch.handed_back = False
    if verdict.approved:
        commands = dict.fromkeys(check.command for check in final_checks(run))
        branch.checks, branch.broken = _vouched(commands, branch.tree), ""
    else:
        branch.broken = verdict.feedback or "its owner found that a check fails"
    return True


def _claim(run: Run, id: str, of: str) -> Step | None:
    """The step whose result a token names. The token is used up."""
    step = run.scheduler.by_state[State.RETURNED].get(id)
    if not step or token(step) != of:
        return None
    step.round += 1
    run.scheduler.touch(step)
    return step


def _is_proven(run: Run, step: Step, tree: str) -> bool:
    attempt = step.attempt
    if (step.subtask.criteria or attempt.doubts) and not attempt.judge:
        return False
    return all(_pass_of(attempt.checks, c, tree) for c in checks_of(run.record, step))


def _pass_of(checks: Sequence[CheckRun], command: str, tree: str) -> CheckRun | None:
    return next((c for c in reversed(checks) if c.is_pass_of(command, tree)), None)


def _vouched(commands: Iterable[str], tree: str) -> tuple[CheckRun, ...]:
    return tuple(CheckRun(command, 0, 0, "", tree, by_owner=True) for command in commands)


def _shortened(check: CheckRun) -> CheckRun:
    if check.status or len(check.output) <= _OUTPUT_OF_A_PASS:
        return check
    return evolve(check, output=f"…{check.output[-_OUTPUT_OF_A_PASS:]}")
