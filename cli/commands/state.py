from gossip.cli.actions.documents import commands

COMMANDS = commands(
    "state",
    "the JSON document that all members share",
    "Objects merge key by key; any other value is replaced whole.",
)
