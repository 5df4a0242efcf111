"""Lending the user's own folder, but not the settings and hooks that their own sessions load."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_SETTINGS = (
    *(".git", ".githooks", ".husky", ".mcp.json", ".vscode", ".agents", ".cursor"),
    *(".claude", ".codex", ".gemini", ".opencode", ".pi", "opencode.json", "opencode.jsonc"),
)
# Copilot CLI keeps its settings among files that a task may rightly change.
_SHARED = ".github"
_IN_SHARED = ("hooks", "copilot", "extensions", "mcp.json", "lsp.json")


def settings_in(folder: Path) -> tuple[Path, ...]:
    """A link to somewhere else is left out, or the program could read what it leads to."""
    return tuple(path for path in _paths(folder) if path.resolve().is_relative_to(folder.resolve()))


def writable(folder: Path) -> tuple[Path, ...]:
    """A folder that is named here cannot be moved aside, with the settings in it."""
    return (folder,) if (folder / _SHARED).is_symlink() else (folder, folder / _SHARED)


def _paths(folder: Path) -> list[Path]:
    shared = folder / _SHARED
    within = [shared] if shared.is_symlink() else [shared / name for name in _IN_SHARED]
    return [*(folder / name for name in _SETTINGS), *within]


@contextmanager
def guarded(folder: Path) -> Iterator[list[str]]:
    """Those that exist are read-only. Nothing can stop a new one, so it is renamed afterwards.

    At the end, the list holds a sentence for each.
    """
    paths, notes = _paths(folder), list[str]()
    before = {path: _target(path) for path in paths if path.is_symlink() or not path.exists()}
    try:
        yield notes
    finally:
        if (shared := folder / _SHARED).is_symlink():  # first, or a rename would follow it
            before = {shared: None} | before
        for path, target in before.items():
            if os.path.lexists(path) and (target is None or _target(path) != target):
                aside = path.rename(f"{path}.from-worker-{os.urandom(2).hex()}")
                notes.append(
                    f"gossip renamed the new {path.name} to {aside.name}, "
                    "since the owner's own sessions would load it."
                )
            if target is not None and not os.path.lexists(path):
                path.symlink_to(target)


def _target(path: Path) -> str | None:
    return os.readlink(path) if path.is_symlink() else None
