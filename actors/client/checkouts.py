"""What a git checkout's own files say of it. Every hook asks, so this runs no git."""

import os


class Checkout:
    def __init__(self, path: str) -> None:
        self.path, marker = path, os.path.join(path, ".git")
        # In a linked worktree or a submodule, `.git` is a file that names the real folder.
        self.git_folder = os.path.join(path, _line(marker).removeprefix("gitdir: ") or ".git")

    @classmethod
    def of(cls, path: str) -> Checkout | None:
        """The one that holds a path."""
        folder = os.path.realpath(path)
        while not os.path.lexists(os.path.join(folder, ".git")):
            if folder == "/":
                return None
            folder = os.path.dirname(folder)
        return cls(folder)

    @property
    def repository(self) -> str:
        """The `.git` that all its worktrees share."""
        common = _line(os.path.join(self.git_folder, "commondir"))
        return os.path.realpath(os.path.join(self.git_folder, common))

    @property
    def branch(self) -> str:
        """Or the start of a commit's id, if it is on none."""
        head = _line(os.path.join(self.git_folder, "HEAD"))
        return head.removeprefix("ref: refs/heads/") if head.startswith("ref: ") else head[:12]


def resolve(folder: str, path: str) -> str:
    """An absolute path with no link in it, unless it is one itself."""
    parent, name = os.path.split(os.path.normpath(os.path.join(folder, path)))
    return os.path.join(os.path.realpath(parent), name)


def _line(path: str) -> str:
    if not os.path.isfile(path):
        return ""
    try:
        with open(path, "rb") as file:
            return file.readline(4096).decode(errors="replace").strip()
    except OSError:
        return ""
