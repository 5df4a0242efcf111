"""Keeping the values of known secrets out of whatever leaves a sandbox."""

import base64
from collections.abc import Iterable, Iterator

_MARK = b"[redacted-login]"
_MIN_LENGTH = 8  # a shorter one is a placeholder for a local model, and would match plain words


class Secrets:
    def __init__(self) -> None:
        self._spellings: set[bytes] = set()

    def __bool__(self) -> bool:
        return bool(self._spellings)

    def add(self, values: Iterable[str]) -> None:
        for value in values:
            if len(value) >= _MIN_LENGTH:
                self._spellings |= set(_spellings(value.encode(errors="surrogateescape")))

    def scrub_bytes(self, data: bytes) -> bytes:
        for spelling in sorted(self._spellings, key=len, reverse=True):
            data = data.replace(spelling, _MARK)
        return data

    def scrub(self, text: str) -> str:
        data = text.encode(errors="surrogatepass")
        return self.scrub_bytes(data).decode(errors="surrogatepass")


def _spellings(secret: bytes) -> Iterator[bytes]:
    """As it is, in hex, and in Base64 at each of the three places where it can start."""
    yield from (secret, secret.hex().encode())
    for skipped in range(3):
        rest = secret[skipped:]
        yield base64.b64encode(rest[: len(rest) // 3 * 3])
