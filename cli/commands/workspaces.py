import math
import time
lazy from argparse import Namespace

from gossip.cli.command import WORK, Command, flag
from gossip.protocol import text
lazy from gossip.actors.workspaces import upkeep
lazy from gossip.cli.context import Context

type Listing = dict[str, list[upkeep.KeptView]]


def _list(context: Context, args: Namespace) -> Listing:
    return {"workspaces": upkeep.kept()}


def _clear(context: Context, args: Namespace) -> Listing:
    upkeep.clear(0, 0 if args.all else math.inf)
    return _list(context, args)


def _render(answer: Listing) -> str:
    kept = answer["workspaces"]
    rows = [(it["holds"], text.age(time.time() - it["used"]), text.line(it["path"])) for it in kept]
    return text.table(("STATE", "AGE", "PATH"), rows) or "No workspaces or edits are kept."


COMMANDS = [
    Command(
        "workspaces",
        "List the workspaces and edits that git runs have kept",
        WORK,
        _list,
        _render,
        as_member=False,
    ),
    Command(
        "workspaces clear",
        "Remove the idle workspaces, and list what is left",
        WORK,
        _clear,
        _render,
        [flag("--all", "also remove the edits that have not landed")],
        as_member=False,
    ),
]
