lazy from argparse import Namespace

from gossip.cli.command import TRUST, Command
from gossip.cli.context import FAILED
from gossip.protocol import text
from gossip.protocol.control.operations.security import EnterSafeMode, LeaveSafeMode, RunAudit
lazy from gossip.cli.command import Json
lazy from gossip.cli.context import Context
lazy from gossip.cli.diagnostics import audit
lazy from gossip.cli.inputs.project import project_folder

_POSTURES = frozendict({"danger": "unsafe", "warning": "exposed", "note": "tight"})  # worst first
_SHOWN = 50


def _audit(context: Context) -> Json:
    answer = context.call(RunAudit())
    local = [
        *audit.of_home(context.client.home),
        *audit.of_sandbox(context.client.home),
        *audit.of_harnesses(project_folder(context.permissions)),
    ]
    found = [*(finding.view() for finding in local), *answer["findings"]]
    counts = {level: sum(f["level"] == level for f in found) for level in _POSTURES}
    return {
        "posture": next((_POSTURES[level] for level in counts if counts[level]), "tight"),
        "safe_mode": answer["safe_mode"],
        "counts": counts,
        "findings": sorted(found, key=lambda finding: list(_POSTURES).index(finding["level"])),
    }


def _check(context: Context, args: Namespace) -> Json:
    answer = _audit(context)
    if answer["counts"]["danger"]:
        context.status = FAILED
    return answer


def _posture(context: Context, args: Namespace) -> Json:
    return {key: value for key, value in _audit(context).items() if key != "findings"}


def _safe_mode(context: Context, args: Namespace) -> Json:
    changes = context.call(EnterSafeMode())["changes"]
    for path in audit.loose_files(context.client.home):
        audit.close_to_others(path)
        changes.append(f"closed {path} to other users")
    return _audit(context) | {"changes": changes}


def _render_posture(answer: Json) -> str:
    counts = ", ".join(text.counted(count, level) for level, count in answer["counts"].items())
    return f"{answer['posture']}: {counts}; safe mode is {'on' if answer['safe_mode'] else 'off'}"


def _render(answer: Json) -> str:
    more = len(answer["findings"]) - _SHOWN
    return text.lines(
        *(text.line(change) for change in answer.get("changes", ())),
        *(
            f"{f['level']}: {text.line(f['what'])}\n  next: {text.line(f['remedy'])}"
            for f in answer["findings"][:_SHOWN]
        ),
        more > 0 and f"{more} more in --json",
        _render_posture(answer),
    )


COMMANDS = [
    Command(
        "security check",
        "Audit file modes, open gossips, grants, workers and harness settings",
        TRUST,
        _check,
        _render,
        details="It covers every identity of this home, changes nothing, and exits 1 on a danger.",
    ),
    Command("security posture", "Sum up the audit in a line", TRUST, _posture, _render_posture),
    Command(
        "security safe-mode",
        "Tighten all that gossip controls, and loosen nothing",
        TRUST,
        _safe_mode,
        _render,
        details="It closes the home to other users, stops workers that may write from taking "
        "tasks, stops checks, ends grants of work and permanent invites, and makes identities "
        "in open gossips hear only trusted keys.",
    ),
    Command(
        "security leave-safe-mode",
        "Let workers write and checks run again",
        TRUST,
        lambda context, _: context.call(LeaveSafeMode()),
        lambda _: "safe mode is off; what it ended stays ended",
    ),
]
