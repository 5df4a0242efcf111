"""Scratch checkouts. Each is a repository of its own, so the caller's is only ever read."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from gossip.actors.programs.git import GitFailed, git, word
from gossip.protocol.errors import Refusal

PATCH = "change.patch"


class Checkout:
    def __init__(self, folder: Path, commit: str) -> None:
        """An empty repository that could hold the commit."""
        if len(commit) not in (40, 64) or commit.strip("0123456789abcdef"):
            raise Refusal("the task names no valid commit")
        self.folder, self.base = folder, commit
        folder.mkdir(exist_ok=True)
        hashing = "sha1" if len(commit) == 40 else "sha256"
        git(folder, "init", "-q", "--template=", f"--object-format={hashing}")

    def borrow(self, repository: Path) -> Checkout:
        """Use the objects of a repository on this machine, without copying them."""
        own = self.folder / ".git"
        (own / "objects/info/alternates").write_bytes(os.fsencode(repository / "objects"))
        if (repository / "shallow").exists():
            shutil.copy(repository / "shallow", own)
        return self

    def unbundle(self, bundles: Sequence[Path]) -> Checkout:
        """The last bundle's head stands for the commit: it has the same files."""
        for bundle in bundles:
            self.base = word(self.folder, "bundle", "unbundle", str(bundle)).partition(" ")[0]
        return self

    def fill(self) -> Checkout:
        git(self.folder, "checkout", "-q", "--detach", self.base)
        return self

    def apply(self, patch: bytes) -> str:
        """Returns why the change does not fit, and then leaves the files as they were."""
        try:
            if patch.strip():
                git(self.folder, "apply", "--3way", "--whitespace=nowarn", stdin=patch)
        except GitFailed as error:
            git(self.folder, "reset", "-q", "--hard")
            return str(error)
        return ""

    def change(self) -> bytes:
        """Everything that differs from the base, whether committed here or not."""
        git(self.folder, "add", "-A")
        return git(self.folder, "diff-index", "--cached", "--binary", "--full-index", self.base)
