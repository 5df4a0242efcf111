"""Scratch checkouts. Each is a repository of its own, so the caller's is only ever read."""

import os
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from gossip.protocol.errors import Refusal

PATCH = "change.patch"
_SETTINGS = ("core.hooksPath=/dev/null", "core.fsmonitor=false", "gc.auto=0", "maintenance.auto=0")


class GitFailed(Refusal):
    pass


def git(
    folder: Path, *words: str, stdin: bytes = b"", env: Mapping[str, str] = frozendict()
) -> bytes:
    # GIT_DIR and its like, as a hook has them, would point every command at the caller's tree.
    kept = {k: v for k, v in os.environ.items() if not k.startswith("GIT_") or "CONFIG" in k}
    settings = [word for setting in _SETTINGS for word in ("-c", setting)]
    try:
        done = subprocess.run(
            ["git", *settings, "-C", folder, *words],
            input=stdin,
            capture_output=True,
            env={**kept, **env},
        )
    except FileNotFoundError:
        raise Refusal("a git run needs git on PATH; install it") from None
    if done.returncode:
        raise GitFailed(f"git {words[0]}: {done.stderr.decode(errors='replace').strip()[-2000:]}")
    return done.stdout


def word(
    folder: Path, *words: str, stdin: bytes = b"", env: Mapping[str, str] = frozendict()
) -> str:
    return os.fsdecode(git(folder, *words, stdin=stdin, env=env)).removesuffix("\n")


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
