"""A harness's login: a copy in the sandbox, kept in step with the user's own file.

A refresh makes the old token useless, so whichever side refreshes, the other must get the result.
Only tokens and times travel out, since some harnesses run commands that their login file names.
"""

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from gossip.actors import files
from gossip.actors.confinement.user import only

_MAX_SIZE = 1 << 20
_REFRESHED = re.compile(r"(?i)(access|refresh|id)(_?token)?|.*expir.*|last_refresh")
_TOKEN = re.compile(r"[\w.~+/=:;,@-]+")
_SECRET = re.compile(r"(?i)(?!env_key)(.*(key|token|secret|password|authorization)|access|refresh)")
_REFERENCE = re.compile(r"[A-Z]+(_[A-Z]+)+|[$!{].*")  # to a variable, a command or a file


class Login:
    def __init__(self, original: Path, copy: Path, withheld: Sequence[str]) -> None:
        self._original, self._name, self._withheld = original.resolve(), copy.name, withheld
        copy.parent.mkdir(parents=True, exist_ok=True)
        # Held from now, since the program could later put a link in the folder's place.
        self._folder = os.open(copy.parent, os.O_RDONLY | os.O_DIRECTORY)
        self._agreed = b""
        self.secrets: set[str] = set()
        self.sync()

    def sync(self) -> None:
        with suppress(OSError, ValueError, RecursionError):  # either side may be half written
            if (original := self._original.read_bytes()) != self._agreed:
                self.secrets |= set(secrets_in(json.loads(original)))
                self._put(_without(original, self._withheld))
                self._agreed = original
            elif (copy := self._get()) != self._agreed:
                before = json.loads(original)
                after = _refreshed(before, json.loads(copy))
                self.secrets |= set(secrets_in(after))
                if after != before:
                    self._agreed = json.dumps(after, indent=2).encode()
                    files.replace(self._original, [self._agreed])

    def close(self) -> None:
        self.sync()
        os.close(self._folder)

    def _get(self) -> bytes:
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
        descriptor = os.open(self._name, flags, dir_fd=self._folder)
        try:
            return os.read(descriptor, _MAX_SIZE)
        finally:
            os.close(descriptor)

    def _put(self, content: bytes) -> None:
        draft, flags = f".{os.urandom(8).hex()}", os.O_WRONLY | os.O_CREAT | os.O_EXCL
        with open(os.open(draft, flags, 0o600, dir_fd=self._folder), "wb") as file:
            file.write(content)
        os.replace(draft, self._name, src_dir_fd=self._folder, dst_dir_fd=self._folder)


def _without(login: bytes, names: Sequence[str]) -> bytes:
    entries = json.loads(login)
    if not (unwanted := only(entries, names)):
        return login
    return json.dumps({k: v for k, v in entries.items() if k not in unwanted}).encode()


def _refreshed(before: object, after: object, key: str = "") -> object:
    if isinstance(before, dict) and isinstance(after, dict):
        return {name: _refreshed(value, after.get(name), name) for name, value in before.items()}
    is_plain = type(after) in (str, int, float) and _TOKEN.fullmatch(str(after))
    return after if is_plain and _REFRESHED.fullmatch(key) else before


def secrets_in(value: object, key: str = "") -> Iterator[str]:
    """The strings in JSON or TOML whose keys say that they are secret."""
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from secrets_in(inner, name)
    elif isinstance(value, list):
        for inner in value:
            yield from secrets_in(inner, key)
    elif isinstance(value, str) and _SECRET.fullmatch(key) and not _REFERENCE.fullmatch(value):
        yield value.removeprefix("Bearer ")
