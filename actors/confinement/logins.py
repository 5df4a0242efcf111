"""A harness's login: a copy in the sandbox, kept in step with the user's own file.

A refresh makes the old token useless, so whichever side refreshes, the other must get the result.
New tokens that look like no refresh are put beside the user's file, and do not replace it.
"""

import json
import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from gossip.actors import files
from gossip.actors.confinement import refresh
from gossip.actors.confinement.user import only

_MAX_SIZE = 1 << 20
_SECRET = re.compile(r"(?i)(?!env_key)(.*(key|token|secret|password|authorization)|access|refresh)")
_REFERENCE = re.compile(r"[A-Z]+(_[A-Z]+)+|[$!{].*")  # to a variable, a command or a file


class Login:
    def __init__(self, original: Path, copy: Path, withheld: Sequence[str]) -> None:
        self._original, self._name, self._withheld = original.resolve(), copy.name, withheld
        copy.parent.mkdir(parents=True, exist_ok=True)
        # Held from now, since the program could later put a link in the folder's place.
        self._folder = os.open(copy.parent, os.O_RDONLY | os.O_DIRECTORY)
        self._agreed = self._seen = b""  # the user's file and the copy, as they last were
        self._aside = self._original.with_name(f"{self._original.name}.from-worker")
        with suppress(OSError):
            if self._aside.stat().st_mtime < self._original.stat().st_mtime:
                self._aside.unlink()
        self.secrets: set[str] = set()
        self.sync()

    def sync(self) -> None:
        with suppress(OSError, ValueError, RecursionError):  # either side may be half written
            if (original := self._original.read_bytes()) != self._agreed:
                self.secrets |= set(secrets_in(json.loads(original)))
                self._put(_without(original, self._withheld))
                self._agreed, self._seen = original, b""
            elif (copy := self._get()) != self._seen:
                self._take(json.loads(copy))
                self._seen = copy

    def _take(self, copy: object) -> None:
        before = json.loads(_without(self._agreed, self._withheld))
        after = refresh.with_new_tokens(before, copy)
        self.secrets |= set(secrets_in(after))
        if after == before:
            return
        whole = json.dumps(json.loads(self._agreed) | after, indent=2).encode()
        if refresh.is_refresh(before, after, time.time()):
            files.replace(self._original, [whole])
            self._agreed = whole
        else:
            files.replace(self._aside, [whole], 0o600)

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
