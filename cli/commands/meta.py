from gossip.cli.actions.documents import commands

COMMANDS = commands(
    "meta",
    "the gossip's description and its members' Agent Cards",
    'Your own card is {"cards": {"me": {"description": "…", "skills": […]}}}.',
)
