"""Which project a command runs in."""

import os
import subprocess

from gossip.cli.context import Context
from gossip.protocol.errors import Refusal


def project_folder(context: Context) -> str:
    """The repository's main folder, which all its worktrees share, or else the current one."""
    try:
        here = os.path.realpath(context.path("."))
    except FileNotFoundError:
        raise Refusal("the current folder has been deleted; change to another") from None
    ask = ["git", "-C", here, "rev-parse", "--git-common-dir"]
    try:
        found = subprocess.run(ask, capture_output=True, check=True, stdin=subprocess.DEVNULL)
    except OSError, subprocess.CalledProcessError:
        return here
    common = os.path.join(here, os.fsdecode(found.stdout).rstrip("\n"))
    return os.path.realpath(common).removesuffix("/.git")
