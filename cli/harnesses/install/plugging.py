"""Bringing harnesses' files to what they should hold, with gossip or without."""

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from attrs import frozen

from gossip.actors.files import replace
from gossip.cli import harnesses
from gossip.cli.diagnostics.checks import Check
from gossip.cli.harnesses.adapter import Adapter
from gossip.cli.harnesses.install import setup
from gossip.cli.harnesses.install.ledger import Ledger
from gossip.cli.harnesses.install.settings import SettingsFile
from gossip.cli.harnesses.install.setup import OwnFile, Setup

type File = SettingsFile | OwnFile | Ledger
KEPT, CREATED, UPDATED, REMOVED, SKIPPED = "unchanged", "created", "updated", "removed", "skipped"


@frozen
class Change:
    path: str
    action: str
    problem: str = ""  # why it was skipped
    kept: tuple[str, ...] = ()  # what the user has written or changed in place of ours


def everyone() -> list[Adapter]:
    return [harnesses.load(name) for name in harnesses.NAMES]


def installed() -> list[Adapter]:
    return [a for a in everyone() if any(map(shutil.which, a.programs)) or _has_settings(a)]


def settings(adapter: Adapter, force: bool = False) -> list[File]:
    ledger = Ledger.at(adapter.path("gossip-plug.json"), force)
    adapter.declare(declared := Setup(adapter.name, ledger))
    return [*declared.files, ledger]


def is_plugged(adapter: Adapter) -> bool:
    return any(c.action in (UPDATED, REMOVED) for c in apply(settings(adapter), False, True))


def apply(files: Iterable[File], plug: bool, dry_run: bool) -> list[Change]:
    return [_apply(file, plug, dry_run) for file in files]


def check(adapter: Adapter) -> Check:
    """For `gossip doctor`."""
    changes = apply([*settings(adapter), *setup.skills(adapter.skills_folder())], True, True)
    fix = f"run `gossip plug --agent {adapter.name}`"
    if skipped := next((change for change in changes if change.problem), None):
        detail = f"{skipped.path}: {skipped.problem}"
        return Check(adapter.title, False, detail, f"repair or move that file, and {fix}")
    if stale := next((change for change in changes if change.action != KEPT), None):
        detail = f"{stale.path} is out of date" if is_plugged(adapter) else "not plugged in"
        return Check(adapter.title, False, detail, fix)
    if obstacle := adapter.obstacle():
        return Check(adapter.title, False, *obstacle)
    return Check(adapter.title, True, "skills, hooks and MCP are in place")


def _has_settings(adapter: Adapter) -> bool:
    """Antigravity's folders are inside Gemini CLI's, and are no sign of it."""
    with suppress(OSError):
        names = os.listdir(adapter.path())
        return not names or any(
            n not in ("config", ".DS_Store") and "antigravity" not in n for n in names
        )
    return False


def _apply(file: File, plug: bool, dry_run: bool) -> Change:
    given = Path(file.path)
    try:
        path = Path(os.path.realpath(given))  # a link stays a link
        old = path.read_bytes().decode() if path.exists() else None
        new = file.plugged(old) if plug else file.unplugged(old)
        if new is None and old is not None and given.is_symlink():
            new = "" if path.suffix != ".json" else "{}\n"
        if new == old:
            return Change(file.path, KEPT, kept=tuple(file.kept))
        if not dry_run:
            _remove(path) if new is None else replace(path, [new.encode()], 0o600)
    except UnicodeError:
        return Change(file.path, SKIPPED, "it is not UTF-8")
    except (ValueError, RecursionError) as error:
        return Change(file.path, SKIPPED, str(error))
    except OSError as error:
        return Change(file.path, SKIPPED, error.strerror or str(error))
    action = REMOVED if new is None else CREATED if old is None else UPDATED
    return Change(file.path, action, kept=tuple(file.kept))


def _remove(path: Path) -> None:
    path.unlink()
    if path.name == "SKILL.md" and set(os.listdir(path.parent)) <= {".DS_Store"}:
        path.with_name(".DS_Store").unlink(missing_ok=True)
        path.parent.rmdir()
