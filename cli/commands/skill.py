import os
import sys
lazy from argparse import Namespace
lazy from pathlib import Path

from gossip.cli.actions import sending
from gossip.cli.command import SHARE, Arg, Command, flag
from gossip.cli.context import WAITING
from gossip.cli.knowledge import render
from gossip.cli.output import trust
from gossip.protocol import text
lazy from gossip.cli.context import Context
lazy from gossip.cli.knowledge import skills
lazy from gossip.protocol.control.answers.signing import (
    InstalledSkill,
    SharedSkill,
    SkillPlan,
    SkillView,
)

_FOLDER = Arg("skill", "the skill's folder", metavar="DIR")
_SOURCE = Arg("skill", "the skill's folder, or the id of the message that shared it", metavar="DIR")
_SKILLS = "~/.agents/skills"


def _sign(context: Context, args: Namespace) -> SkillView:
    return skills.sign(context, args.skill)


def _verify(context: Context, args: Namespace) -> SkillView:
    return skills.load(context, args.skill)[1]


def _share(context: Context, args: Namespace) -> SharedSkill:
    return skills.share(context, args.skill, args.to)


def _install(context: Context, args: Namespace) -> InstalledSkill:
    skill, signed = skills.load(context, args.skill)
    target = Path(context.path(os.path.expanduser(args.path)), signed["skill"]).absolute()
    view: SkillPlan = {
        **signed,
        "path": str(target),
        "replaces": skills.check_target(skill, target),
    }
    is_agreed = args.yes
    if not is_agreed and sys.stdin.isatty() and sys.stderr.isatty():
        print(
            f"{_plan(view, 'would write')}\ninstall it? [y/N] ", end="", file=sys.stderr, flush=True
        )
        is_agreed = context.permissions.stdin().readline().strip().lower() in (b"y", b"yes")
    if is_agreed:
        skills.install(skill, target)
    else:
        context.status = WAITING
    return {**view, "installed": is_agreed}


def _headline(view: SkillView) -> str:
    return (
        f"skill {view['skill']}: {text.counted(len(view['files']), 'file')}, "
        f"signed by {render.signer(view)} "
        f"on {render.day(view['issued'])}"
    )


def _files(view: SkillView) -> str:
    rows = [
        (file["path"], text.size(file["size"]), "executable" * file["executable"])
        for file in view["files"]
    ]
    return trust.table(("FILE", "SIZE", "MODE"), rows)


def _plan(view: SkillPlan, verb: str) -> str:
    replacing = ", replacing the version there" * view["replaces"]
    where = f"{verb} these and the manifest to {text.line(view['path'])}{replacing}"
    return text.lines(_headline(view), _files(view), where)


def _render_install(view: InstalledSkill) -> str:
    if view["installed"]:
        return _plan(view, "wrote")
    advice = "nothing is written yet: if the user agrees, run this again with --yes"
    return text.lines(_plan(view, "would write"), advice)


COMMANDS = [
    Command(
        "skill sign",
        "Sign a skill: write a manifest that hashes every file in its folder",
        SHARE,
        _sign,
        lambda view: text.lines(_headline(view), _files(view)),
        [_FOLDER],
    ),
    Command(
        "skill verify",
        "Check that a skill is as it was signed, by a key that you trust",
        SHARE,
        _verify,
        lambda view: f"verified {_headline(view)}",
        [_SOURCE],
    ),
    Command(
        "skill share",
        "Send a signed skill to the gossip, or to one peer",
        SHARE,
        _share,
        lambda view: text.lines(_headline(view), sending.render(view)),
        [_FOLDER, Arg("--to", "only to this peer", metavar="PEER")],
    ),
    Command(
        "skill install",
        "Verify a skill, show what would be written, and write it once you agree",
        SHARE,
        _install,
        _render_install,
        [
            _SOURCE,
            Arg(
                "--path",
                f"the folder of skills (default {_SKILLS})",
                default=_SKILLS,
                metavar="DIR",
            ),
            flag("--yes", "write it"),
        ],
        "Without --yes it asks on a terminal, and elsewhere exits 3 having written nothing.",
    ),
]
