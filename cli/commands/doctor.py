import sys
lazy from argparse import Namespace

from gossip.cli.command import SETUP, Command, flag
from gossip.cli.context import FAILED
from gossip.protocol import text
lazy from gossip.cli.command import Json
lazy from gossip.cli.context import Context
lazy from gossip.cli.diagnostics import doctor, sandbox_check


def _doctor(context: Context, args: Namespace) -> Json:
    checks = list(doctor.examine(context, args.network))
    if context.permissions.may_run_commands:  # it runs what is on PATH
        checks.append(sandbox_check.check(context.client.home))
    if failed := ", ".join(check.name for check in checks if not check.ok):
        context.status = FAILED
        print(f"gossip: {text.line(failed)} failed; the report has each fix", file=sys.stderr)
    return {
        "ok": not failed,
        "checks": [
            {"name": c.name, "ok": c.ok, "detail": c.detail, "fix": None if c.ok else c.fix}
            for c in checks
        ],
    }


def _render(report: Json) -> str:
    width = max(len(check["name"]) for check in report["checks"])
    return text.lines(
        *(
            text.lines(
                f"{'ok  ' if c['ok'] else 'FAIL'} {c['name']:{width}}  {text.line(c['detail'])}",
                c["fix"] and f"     {'':{width}}  fix: {text.line(c['fix'])}",
            )
            for c in report["checks"]
        )
    )


COMMANDS = [
    Command(
        "doctor",
        "Check the install, each harness, the supervisor and the network",
        SETUP,
        _doctor,
        _render,
        [flag("--network", "also try mDNS, the DHT and each relay, which sends packets out")],
        "Each failure comes with its fix, and makes the exit status 1.",
    )
]
