from gossip.cli.command import WORK, Command
from gossip.cli.output import runs
from gossip.protocol.control.operations.runs import ListRuns

COMMANDS = [
    Command(
        "runs",
        "List your runs, each with the command that takes it up",
        WORK,
        lambda context, _: context.call(ListRuns()),
        runs.render,
    )
]
