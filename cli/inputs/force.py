"""The option that lets a command replace a file."""

from gossip.cli.command import flag

FORCE = flag("--force", "replace the file if it exists")
