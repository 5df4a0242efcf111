"""What `plug` and `unplug` share: choosing harnesses, and saying what was done."""

import os
lazy import shlex
lazy import shutil
lazy from argparse import Namespace

lazy from attrs import asdict

from gossip.cli import harnesses
from gossip.cli.command import Arg, flag
from gossip.cli.context import FAILED, listed
from gossip.protocol import text
from gossip.protocol.errors import Refusal, Usage
lazy from gossip.cli.command import Json
lazy from gossip.cli.context import Context
lazy from gossip.cli.harnesses.adapter import Adapter
lazy from gossip.cli.harnesses.install import plugging, setup

ARGS = (
    Arg("--agent", f"only these: {', '.join(harnesses.NAMES)}", action="append", metavar="NAME"),
    Arg("--path", "the skills alone, in this folder, for any other harness", metavar="DIR"),
    flag("--dry-run", "say what would change, and change nothing"),
    flag("--force", "also replace or remove gossip entries and skills that you wrote or edited"),
)


def run(context: Context, args: Namespace, plug: bool) -> Json:
    def apply(files: list[plugging.File] | list[setup.OwnFile]) -> list[Json]:
        changes = plugging.apply(files, plug, args.dry_run)
        if any(change.problem for change in changes):
            context.status = FAILED
        return [asdict(change) for change in changes]

    chosen = _chosen(args, plug)
    folders = {adapter.skills_folder() for adapter in chosen}
    if not plug:  # several harnesses read one folder of skills
        staying = [a for a in plugging.everyone() if a not in chosen and plugging.is_plugged(a)]
        folders -= {adapter.skills_folder() for adapter in staying}
    if args.path is not None:
        folders.add(os.path.abspath(os.path.expanduser(context.path(args.path))))
    tools = ", ".join(setup.Setup.tools)
    agents = [
        {
            "agent": adapter.name,
            "title": adapter.title,
            "files": apply(plugging.settings(adapter, args.force)),
            "approved": adapter.approves if plug else "",
            "wakes": adapter.wakes,
            "steps": [step.format(tools=tools) for step in adapter.steps if plug],
        }
        for adapter in chosen
    ]
    return {
        "plugged": plug,
        "dry_run": args.dry_run,
        "agents": agents,
        "skills": [
            {"folder": f, "files": apply(setup.skills(f, args.force))} for f in sorted(folders)
        ],
        "mcp": [*setup.command(), "mcp"],
        "on_path": bool(shutil.which("gossip")),
    }


def _chosen(args: Namespace, plug: bool) -> list[Adapter]:
    names = [name.lower().removesuffix("-code").removesuffix("-cli") for name in listed(args.agent)]
    if unknown := [name for name in names if name not in harnesses.NAMES]:
        raise Usage(f"there is no harness {unknown[0]!r}: choose from {', '.join(harnesses.NAMES)}")
    if names or args.path is not None:
        return [harnesses.load(name) for name in dict.fromkeys(names)]
    found = plugging.installed() if plug else plugging.everyone()
    if not found:
        raise Refusal("no harness was found; name one with --agent, or a skills folder with --path")
    return found


def render(report: Json) -> str:
    would = "would be " if report["dry_run"] else ""
    lines = []
    for agent in report["agents"]:
        changed = [file for file in agent["files"] if file["action"] != "unchanged"]
        if changed or report["plugged"]:
            lines += [f"{agent['title']}:{'' if changed else ' already plugged in'}"]
            lines += [f"  {_file(file, would)}" for file in changed]
    for skills in report["skills"]:
        done = [file for file in skills["files"] if file["action"] not in ("unchanged", "skipped")]
        if done:
            verb = "written to" if report["plugged"] else "removed from"
            lines += [f"{text.counted(len(done), 'skill')} {would}{verb} {skills['folder']}"]
        lines += [_file(file, would) for file in skills["files"] if file["problem"]]
    for file in (file for each in report["agents"] + report["skills"] for file in each["files"]):
        if file["kept"]:
            kept = ", ".join(file["kept"])
            lines += [f"kept what is yours in {file['path']} ({kept}); --force overrides that"]
    if not report["plugged"]:
        return text.escape(text.lines(*lines)) or "gossip is not plugged in"
    return text.escape(text.lines(*lines, *_advice(report, would)))


def _file(file: Json, would: str) -> str:
    if file["problem"]:
        return (
            f"left {file['path']} alone: {file['problem']}; repair or move it, and run this again"
        )
    return f"{file['path']} {would}{file['action']}"


def _advice(report: Json, would: str) -> list[object]:
    if not (agents := report["agents"]):
        return [f"to add the MCP server, have your harness run: {shlex.join(report['mcp'])}"]
    approved = ", ".join(f"{a['title']} ({a['approved']})" for a in agents if a["approved"])
    woken, others = (
        ", ".join(a["title"] for a in agents if a["wakes"] is wakes) for wakes in (True, False)
    )
    return [
        approved
        and f"Reading and replying in gossips already joined {would or 'are '}pre-approved in "
        f"{approved}. Joining, attaching files and starting workers still ask you there.",
        "This is left for you to do:",
        "  restart any session that is open, and tell each agent to join the gossip",
        not report["on_path"] and "  put `gossip` on your PATH, where the skills look for it",
        *(f"  {step}" for agent in agents for step in agent["steps"]),
        woken and f"New mail wakes {woken}, within a budget. `gossip wake pause` turns that off.",
        others and f"New mail cannot wake {others}, where an agent hears of it at its next turn.",
    ]
