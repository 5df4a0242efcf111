from gossip.cli.command import SETUP, Command
from gossip.cli.harnesses.install import report

COMMANDS = [
    Command(
        "plug",
        "Set up skills, hooks and MCP in every harness that is installed",
        SETUP,
        lambda context, args: report.run(context, args, plug=True),
        report.render,
        report.ARGS,
        "It keeps your own settings, comments and links, and is safe to run again.",
        as_member=False,
    )
]
