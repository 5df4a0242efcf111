"""Which project a command runs in."""

import os

from gossip.actors.client.permissions import Permissions
from gossip.protocol.errors import Refusal
lazy from gossip.actors.programs.git import repository_of


def project_folder(permissions: Permissions) -> str:
    """The repository's main folder, which all its worktrees share, or else the current one."""
    try:
        here = os.path.realpath(permissions.path("."))
    except FileNotFoundError:
        raise Refusal("the current folder has been deleted; change to another") from None
    try:
        return os.path.realpath(repository_of(here)).removesuffix("/.git")
    except Refusal, OSError:
        return here
