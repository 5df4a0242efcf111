from gossip.cli.actions.documents import commands
from gossip.cli.command import SHARE, Arg, Command
from gossip.protocol import text
from gossip.protocol.control.operations.documents import ClaimItem

COMMANDS = commands(
    "state",
    "the JSON document that all members share",
    "Objects merge key by key; any other value is replaced whole.",
)
COMMANDS.append(
    Command(
        "state claim",
        "Become the owner of an item in the shared state, unless it has one",
        SHARE,
        lambda context, args: context.call(ClaimItem(path=args.path)),
        lambda claimed: f"{text.line(claimed['path'])} is yours",
        [Arg("path", "the item, as KEY/KEY", metavar="PATH")],
        "Of members who claim at once, exactly one succeeds. The others are refused.",
    )
)
