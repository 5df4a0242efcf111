from gossip.cli.command import SETUP, Command
from gossip.cli.harnesses.install import report

COMMANDS = [
    Command(
        "unplug",
        "Remove what `gossip plug` added, and nothing else",
        SETUP,
        lambda context, args: report.run(context, args, plug=False),
        report.render,
        report.ARGS,
        as_member=False,
    )
]
