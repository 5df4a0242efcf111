"""The files in a skill's folder that its author would not mean to publish."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

from gossip.actors.programs.git import GitFailed, git

_LIST = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")


class PrivateFiles:
    """Those that are hidden, or that git ignores."""

    def __init__(self, root: Path) -> None:
        self._root, listed = root, []
        if any((folder / ".git").exists() for folder in (root, *root.parents)):
            with suppress(GitFailed):  # it fails in a folder that is itself ignored
                listed += git(root, *_LIST).split(b"\0")
        if any(root.rglob(".gitignore")):  # these hold with no repository too
            with tempfile.TemporaryDirectory() as empty:
                git(empty, "init", "-q", "--template=")
                places = {"GIT_DIR": f"{empty}/.git", "GIT_WORK_TREE": str(root)}
                listed += git(root, *_LIST, env=places).split(b"\0")
        self._ignored = {root / os.fsdecode(name) for name in listed} - {root}

    def __contains__(self, path: object) -> bool:
        """A link counts as what it points to."""
        assert isinstance(path, Path)
        places = (place for place in (path, path.resolve()) if place.is_relative_to(self._root))
        names = (name for place in places for name in place.relative_to(self._root).parts)
        lineage = {path, path.resolve(), *path.resolve().parents}
        return any(name.startswith(".") for name in names) or bool(lineage & self._ignored)
