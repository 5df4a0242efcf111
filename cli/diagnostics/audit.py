"""The part of a security audit that reads files: the home's modes, and harnesses' settings."""

import shlex
import stat
import tomllib
from collections.abc import Iterator
from pathlib import Path

from gossip.actors.confinement.widening import Widening
from gossip.cli import harnesses
from gossip.cli.harnesses.adapter import Adapter
from gossip.cli.harnesses.install.jsonc import Jsonc
from gossip.cli.inputs import key_files
from gossip.protocol.control.findings import Finding, Level
from gossip.protocol.keys.passphrase import KEY_FILE

_OTHERS = 0o077


def loose_files(home: str) -> list[Path]:
    """The home and whatever is directly in it, if others have any access. Links are left alone."""
    paths = [Path(home).resolve(), *sorted(Path(home).iterdir())]
    modes = ((path, path.lstat().st_mode) for path in paths)
    return [path for path, mode in modes if mode & _OTHERS and not stat.S_ISLNK(mode)]


def close_to_others(path: Path) -> None:
    path.chmod(stat.S_IMODE(path.stat().st_mode) & ~_OTHERS)


def of_home(home: str) -> Iterator[Finding]:
    loose = loose_files(home)
    is_enterable = Path(home).resolve() in loose
    for path in loose:
        is_secret = path.name == KEY_FILE
        if is_enterable or is_secret:  # otherwise the folder's own mode protects it
            what = f"other users have access to {path} (mode {stat.S_IMODE(path.stat().st_mode):o})"
            level = Level.DANGER if is_secret or path.stat().st_mode & 0o022 else Level.WARNING
            yield Finding(level, "file-mode", what, f"chmod go-rwx {shlex.quote(str(path))}")
    if not key_files.has_passphrase(home):
        what = "there is no passphrase, so a copy of the home gives away its keys and history"
        yield Finding(Level.NOTE, "passphrase", what, "gossip id passphrase")


def of_sandbox(home: str) -> Iterator[Finding]:
    saved, remedy = Widening().with_config(Path(home)), f"remove it from {home}/config.toml"
    if saved.unconfined:
        what = "unconfined is set, so workers and checks can read and change all that you can"
        yield Finding(Level.WARNING, "sandbox", what, remedy)
    elif words := saved.words():
        yield Finding(Level.NOTE, "sandbox", f"every sandbox has {shlex.join(words)}", remedy)


def of_harnesses(project: str) -> Iterator[Finding]:
    for adapter in map(harnesses.load, harnesses.NAMES):
        paths = [Path(adapter.path(name)) for name in adapter.user_settings]
        paths += [Path(project, name) for name in adapter.project_settings]
        for path in dict.fromkeys(paths):
            yield from _of_settings(adapter, path)


def _of_settings(adapter: Adapter, path: Path) -> Iterator[Finding]:
    try:
        text = path.read_text("utf-8-sig")
        settings = tomllib.loads(text) if path.suffix == ".toml" else Jsonc(text).value
    except FileNotFoundError, NotADirectoryError:
        return
    except (OSError, ValueError) as error:
        what = f"cannot tell whether {adapter.title} skips approval: {path}: {error}"
        yield Finding(Level.WARNING, "harness", what, "repair the file")
        return
    for key, values in adapter.unsafe.items():
        for value in values:
            if value in _values(settings, key.split(".")):
                what = f"{adapter.title} can act on a peer's words unasked: {key} has {value!r}"
                yield Finding(Level.DANGER, "harness", what, f"remove it from {path}")


def _values(settings: object, key: list[str]) -> list[object]:
    if not key:
        return settings if isinstance(settings, list) else [settings]
    if not isinstance(settings, dict):
        return []
    below = settings.values() if key[0] == "*" else [settings.get(key[0])]
    return [value for inner in below for value in _values(inner, key[1:])]
