lazy from argparse import Namespace

from gossip.cli import harnesses
from gossip.cli.command import SETUP, Arg, Command
from gossip.cli.harnesses import hook_process
from gossip.cli.harnesses.hook_process import MODES
lazy from gossip.cli.context import Context


def _hook(context: Context, args: Namespace) -> None:
    context.status = hook_process.run(context.client, args.harness, args.moment)


COMMANDS = [
    Command(
        "hook",
        "Tell a session of its mail, and guard edits (harnesses run this)",
        SETUP,
        _hook,
        args=[
            Arg("harness", "which harness is calling", choices=harnesses.NAMES, metavar="HARNESS"),
            Arg("moment", f"one of {', '.join(MODES)}", choices=MODES, metavar="MOMENT"),
        ],
        details="`gossip plug` installs it. It reads the harness's JSON on stdin, and gives counts "
        "and kinds of unread mail, never a peer's words. `serve` stays, and answers the hooks "
        "round tools, one on each line.",
        as_member=False,
    )
]
