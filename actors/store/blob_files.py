"""Blobs on disk. A file under its hash is whole; anything else is a transfer in progress."""

import hashlib
import os
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import trio

from gossip.actors import files
from gossip.protocol.control.wire import CHUNK
from gossip.protocol.errors import Refusal
from gossip.protocol.logs.blob import Blob, keystream


@contextmanager
def _disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Refusal(f"cannot store the file: {error.strerror}; free some space") from None


class Part:
    """A blob being written. Hashing and writing run in a thread, so that chat is not held up."""

    def __init__(self, path: Path) -> None:
        self.path, self.size = path, 0
        self._hash = hashlib.sha256()

    async def resume(self) -> None:
        await trio.to_thread.run_sync(self._resume)

    async def append(self, data: bytes) -> None:
        await trio.to_thread.run_sync(self._append, data)

    async def finish(self, expected: str | None = None) -> str | None:
        """Name the file by its hash and return that. If that is not the one expected, delete it."""
        found = self._hash.hexdigest()
        if expected not in (None, found):
            self.path.unlink(missing_ok=True)
            return None
        await trio.to_thread.run_sync(self._keep, found)
        return found

    def _resume(self) -> None:
        with _disk_errors(), self.path.open("a+b") as file:
            file.seek(0)
            self._hash, self.size = hashlib.file_digest(file, "sha256"), file.tell()

    def _append(self, data: bytes) -> None:
        with _disk_errors(), self.path.open("ab") as file:
            file.write(data)
        self._hash.update(data)
        self.size += len(data)

    def _keep(self, name: str) -> None:
        with _disk_errors():
            self.path.touch()  # an empty blob has had no write
            files.sync(self.path)
            self.path.rename(self.path.with_name(name))
            files.sync(self.path.parent)


class BlobFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        path.mkdir(mode=0o700, exist_ok=True)
        for abandoned in path.glob("*.upload"):
            abandoned.unlink()

    def has(self, hash: str) -> bool:
        return (self.path / hash).exists()

    def sweep(self, named: set[str], once_named: set[str], abandoned: float) -> None:
        """Delete what no message names: at once if one did, else once it looks abandoned."""
        for file in self.path.iterdir():
            if file.stem not in named and file.suffix != ".upload":
                with suppress(FileNotFoundError):
                    if file.stem in once_named or file.stat().st_mtime <= abandoned:
                        file.unlink()

    def received(self, hash: str) -> int:
        """How many bytes of a blob are here."""
        for name in (f"{hash}.part", hash):
            if (self.path / name).exists():
                return (self.path / name).stat().st_size
        return 0

    async def download(self, hash: str) -> Part:
        part = Part(self.path / f"{hash}.part")
        await part.resume()
        return part

    async def put(self, chunks: AsyncIterator[bytes], check: Callable[[int], None]) -> Blob:
        """Encrypt and keep what a client sends, unless `check` refuses the size that it reaches."""
        key = os.urandom(32).hex()
        cipher, part = keystream(key), Part(self.path / f"{os.urandom(8).hex()}.upload")
        try:
            async for chunk in chunks:
                check(part.size + len(chunk))
                await part.append(cipher.update(chunk))
            hash = await part.finish()
        finally:
            part.path.unlink(missing_ok=True)
        assert hash
        return Blob(hash, part.size, key)

    def ciphertext(self, hash: str, offset: int = 0) -> Iterator[bytes]:
        with (self.path / hash).open("rb") as file:
            file.seek(min(offset, os.fstat(file.fileno()).st_size))
            while chunk := file.read(CHUNK):
                yield chunk

    def plaintext(self, blob: Blob) -> Iterator[bytes]:
        return map(keystream(blob.key).update, self.ciphertext(blob.hash))
