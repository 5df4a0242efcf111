"""Keeping the values of known secrets out of whatever leaves a sandbox."""

import base64
import mmap
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from gossip.actors import files
lazy from gossip.actors import redaction

_MARK = b"[redacted-login]"
_MIN_LENGTH = 8  # a shorter one is a placeholder for a local model, and would match plain words


class Secrets:
    def __init__(self) -> None:
        self._spellings: set[bytes] = set()

    def add(self, values: Iterable[str]) -> None:
        for value in values:
            if len(value) >= _MIN_LENGTH:
                self._spellings = self._spellings | set(
                    _spellings(value.encode(errors="surrogateescape"))
                )

    def scrub_bytes(self, data: bytes) -> bytes:
        for spelling in sorted(self._spellings, key=len, reverse=True):
            data = data.replace(spelling, _MARK)
        return data

    def scrub(self, text: str) -> str:
        data = text.encode(errors="surrogatepass")
        return self.scrub_bytes(data).decode(errors="surrogatepass")

    def redact(self, text: str) -> str:
        """For stderr and errors, which may hold any other secret too."""
        return text and redaction.redact(self.scrub(text)).text

    def are_in(self, data: bytes | mmap.mmap) -> bool:
        return any(data.find(spelling, 0) >= 0 for spelling in self._spellings)

    def scrub_files(self, paths: Iterable[Path]) -> None:
        for path in paths if self._spellings else ():
            if not path.is_file() or os.path.realpath(path) != str(path):  # a link may lead out
                continue
            with (
                suppress(ValueError),  # an empty file cannot be mapped
                path.open("rb") as file,
                mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
            ):
                if self.are_in(data):
                    files.replace(path, [self.scrub_bytes(data[:])])


def _spellings(secret: bytes) -> Iterator[bytes]:
    """As it is, in hex, and in Base64 at each of the three places where it can start."""
    yield from (secret, secret.hex().encode())
    for skipped in range(3):
        rest = secret[skipped:]
        yield base64.b64encode(rest[: len(rest) // 3 * 3])
