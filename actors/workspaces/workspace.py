"""A workspace, as a worker, a check or a sandbox needs to know it."""

import os
import shlex
from collections.abc import Mapping
from pathlib import Path

from attrs import field, frozen

from gossip.actors.confinement.policy import Policy
from gossip.actors.workspaces.cache import Lock
from gossip.actors.workspaces.environments import StandIns
from gossip.actors.workspaces.relocation import Relocation


@frozen(eq=False)
class Workspace:
    """It is its holder's alone until the `with` block round it ends."""

    root: Path  # the top of its tree; nothing else need be writable
    folder: Path  # where commands run
    readable: tuple[Path, ...]  # what it needs of the rest of the machine
    original: Path | None  # the user's checkout, unless that is on another machine
    guarded: tuple[Path, ...]  # its secret files, if it may also hold a remote worker's code
    _relocation: Relocation | None = field(repr=False)
    _lock: Lock = field(repr=False)

    def variables(self, environment: Mapping[str, str]) -> dict[str, str]:
        """Those that a program must be given, in place of or beside these."""
        own, found = self.root / ".git", {}
        if self._relocation:
            found = self._relocation.variables(environment, own / "links")
            found |= self._stand_ins(self._relocation).in_variables({**environment, **found})
        # A shared cache that goes by times would give one tree's build for another's.
        for name in ("CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "PYTHONPYCACHEPREFIX"):
            if os.path.isabs(environment.get(name, "")) and name not in found:
                found[name] = str(own / "build")
        return found

    def environment(self, environment: Mapping[str, str]) -> dict[str, str]:
        """GIT_DIR and its like, as a hook has them, would point git at the user's repository."""
        located = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")
        kept = {name: value for name, value in environment.items() if name not in located}
        return kept | self.variables(kept)

    def policy(self, variables: Mapping[str, str] = frozendict(), installs: bool = False) -> Policy:
        """For a program that runs here.

        Anyone can publish to a registry, so no program has both those and the guarded files. One
        that installs has the registries.
        """
        hidden = [*filter(None, [self.original]), *self.guarded * installs]
        return Policy(
            self.folder,
            read=self.readable,
            write=(self.root,),
            hidden=tuple(hidden),
            registries=installs or not self.guarded,
            variables=variables,
            adjust=self.environment,
            project=self.original,
        )

    def localize(self, command: str) -> str:
        """A command that names the user's checkout, made to name the workspace."""
        if not self._relocation:
            return command
        return self._stand_ins(self._relocation).in_command(self._relocation.text(command))

    @property
    def has_temporary_packages(self) -> bool:
        """Whether some were installed where they last only as long as this lease."""
        return bool(self._relocation and self._stand_ins(self._relocation).have_packages())

    def _stand_ins(self, relocation: Relocation) -> StandIns:
        return StandIns(relocation, self.beside("links"))

    def shell_prefix(self) -> str:
        """What to put before a command that someone else's shell will run here."""
        pairs = [f"{name}={value}" for name, value in self.variables(os.environ).items()]
        exports = f" {shlex.join(['export', *pairs])} &&" if pairs else ""
        return f"cd {shlex.quote(str(self.folder))} &&{exports}"

    def beside(self, name: str) -> Path:
        """A place for a file that lasts as long as this lease, and is no part of the tree."""
        return self.root / ".git" / name

    def release(self) -> None:
        self._lock.release()

    def __enter__(self) -> Workspace:
        return self

    def __exit__(self, *error: object) -> None:
        self.release()
