"""Which project a command runs in."""

import os
import subprocess

from gossip.cli.context import Context


def project_folder(context: Context) -> str:
    """The repository's main folder, which all its worktrees share, or else the current one."""
    here = os.path.realpath(context.path("."))
    ask = ["git", "-C", here, "rev-parse", "--path-format=absolute", "--git-common-dir"]
    try:
        found = subprocess.run(ask, capture_output=True, check=True, stdin=subprocess.DEVNULL)
    except (OSError, subprocess.CalledProcessError):
        return here
    return os.path.realpath(os.fsdecode(found.stdout).rstrip("\n")).removesuffix("/.git")
