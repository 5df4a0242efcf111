"""Blobs on disk. A file under its hash is whole; anything else is a transfer in progress."""

import hashlib
import os
import shutil
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import trio

from gossip.actors import files
from gossip.protocol.control.wire import CHUNK
from gossip.protocol.errors import NotFound, StoreFailed
from gossip.protocol.logs.blob import Blob, keystream

_RESERVE = 64 << 20  # or a tenth of a small disk: left free, so that no file can jam the store
_REMEMBERED = 1024
_DAMAGED = (
    "the stored copy of that file was damaged, and nobody online has another; ask for it again"
)


def _check_room(folder: Path, size: int) -> None:
    disk = shutil.disk_usage(folder)
    if size > disk.free - min(_RESERVE, disk.total // 10):
        raise StoreFailed(
            f"the disk that holds {folder.parent} is too full for the file; free some space"
        )


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_ctime_ns


@contextmanager
def _disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreFailed(f"cannot store the file: {error.strerror}; free some space") from None


class Part:
    """A blob being written. Hashing and writing run in a thread, so that chat is not held up."""

    def __init__(self, path: Path, on_whole: Callable[[str], None]) -> None:
        self.path, self.size, self._on_whole = path, 0, on_whole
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
        self._on_whole(found)
        return found

    def _resume(self) -> None:
        with _disk_errors(), self.path.open("a+b") as file:
            file.seek(0)
            self._hash, self.size = hashlib.file_digest(file, "sha256"), file.tell()

    def _append(self, data: bytes) -> None:
        with _disk_errors(), self.path.open("ab") as file:
            _check_room(self.path.parent, len(data))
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
        self.problems: dict[str, str] = {}  # by hash: why a blob is not here
        self._sound: dict[str, tuple[int, int]] = {}  # how each file stood when it matched its hash
        path.mkdir(mode=0o700, exist_ok=True)
        for abandoned in path.glob("*.upload"):
            abandoned.unlink()

    def has(self, hash: str) -> bool:
        return (self.path / hash).exists()

    def is_sound(self, hash: str) -> bool:
        """Whether a blob is here and matches its hash. One that does not is deleted.

        This may read all of it, so it belongs in a thread.
        """
        path = self.path / hash
        with suppress(FileNotFoundError):
            if self._sound.get(hash) == _stamp(path):
                return True
            with path.open("rb") as file:
                found = hashlib.file_digest(file, "sha256").hexdigest()
            if found == hash:
                self._note_sound(hash)
                return True
            path.unlink()
            self.problems[hash] = _DAMAGED
        return False

    def _note_sound(self, hash: str) -> None:
        self.problems.pop(hash, None)
        if len(self._sound) >= _REMEMBERED:
            self._sound = {}
        self._sound[hash] = _stamp(self.path / hash)

    def make_room(self, hash: str, size: int) -> None:
        """Refuses a download that cannot fit, and gives back the space of its beginning."""
        try:
            _check_room(self.path, size - self.received(hash))
        except StoreFailed as refusal:
            (self.path / f"{hash}.part").unlink(missing_ok=True)
            self.problems[hash] = f"{refusal}, and the transfer will start again by itself"
            raise
        if self.problems.get(hash) != _DAMAGED:
            self.problems.pop(hash, None)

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
        part = Part(self.path / f"{hash}.part", self._note_sound)
        await part.resume()
        return part

    def upload(self) -> Part:
        return Part(self.path / f"{os.urandom(8).hex()}.upload", self._note_sound)

    async def put(self, chunks: AsyncIterator[bytes], check: Callable[[int], None]) -> Blob:
        """Encrypt and keep what a client sends, unless `check` refuses the size that it reaches."""
        key = os.urandom(32).hex()
        cipher, part = keystream(key), self.upload()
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
        if not self.is_sound(blob.hash):
            raise NotFound(
                self.problems.get(blob.hash, "that file is not here; it may have expired")
            )
        return map(keystream(blob.key).update, self.ciphertext(blob.hash))
