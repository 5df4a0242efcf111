"""Moving bodies and files between the caller's own process and its supervisor."""

import io
import os
import time
lazy import codecs
lazy from collections.abc import Callable, Iterable, Iterator, Sequence
lazy from pathlib import Path

from gossip.actors.client.blocking import Client
from gossip.actors.client.permissions import Permissions
from gossip.protocol.control.operations.blobs import AwaitBlob, Content, File, GetBlob, PutBlob
from gossip.protocol.control.wire import CHUNK, INLINE_TEXT, PREVIEW
from gossip.protocol.errors import Lost, Refusal, StoreFailed, Usage
lazy from gossip.actors import files
lazy from gossip.protocol.control.answers.parts import FileView

type Progress = Callable[[str, int, int], None]  # a label, and bytes done of a total
type Saveable = tuple[
    str, Iterable[bytes]
]  # a name, and contents that are fetched as they are read

_STALL = 30.0  # how long a blob may fail to grow before we say so
_TROUBLED = 3.0  # the same, once the supervisor knows what is wrong
_NOT_TEXT = "the text is not UTF-8; save it so, or send it with --attach"


class Transfer:
    def __init__(
        self,
        client: Client,
        permissions: Permissions | None = None,
        progress: Progress = lambda label, done, total: None,
    ) -> None:
        self.client, self.permissions = client, permissions or Permissions()
        self.progress = progress

    def content(
        self,
        source: io.BufferedIOBase,
        attach: Sequence[str] | None = None,
        check: Callable[[], object] = lambda: None,
    ) -> Content:
        """`check` runs before anything is uploaded, so that a wrong name is refused at once."""
        attached = [(path, self.permissions.open(path)) for path in attach or ()]
        try:
            start = source.read(INLINE_TEXT + 1)
            if len(start) > INLINE_TEXT or attached:
                check()
            if len(start) <= INLINE_TEXT:
                text, body = start.decode(), ""
            else:
                text, body = (
                    start[:PREVIEW].decode(errors="ignore"),
                    self.put(source, "", start),
                )
            sent = [File(name=_name(path), blob=self.put(file, path)) for path, file in attached]
        except UnicodeDecodeError:
            raise Refusal(_NOT_TEXT) from None
        finally:
            for _, file in attached:
                file.close()
        return Content(text=text, body=body, files=sent)

    def put(self, source: io.BufferedIOBase, name: str, start: bytes = b"") -> str:
        """Upload `start` and the rest of a source. With no name, it is a body and must be text."""
        position, size = source.tell() if source.seekable() else None, 0
        if position is not None:
            size = len(start) + source.seek(0, os.SEEK_END) - source.seek(position)
        request, tries = PutBlob(size=size, is_body=not name), 0
        while True:
            chunks = _chunks(source, start) if name else _checked_text(_chunks(source, start))
            try:
                shown = self._with_progress(f"sending {name}", chunks, size)
                return self.client.upload(request, shown)["blob"]
            except (Lost, StoreFailed) as error:
                if position is None:
                    raise
                time.sleep(self.client.dialer.pause_after(error, request, tries := tries + 1))
                source.seek(position)

    def fetch(self, blob: str) -> Iterator[bytes]:
        """A blob's bytes, once they have all reached this machine and matched their hash."""
        waiting, offset, tries = AwaitBlob(blob=blob, seconds=0.25), 0, 0
        size = self._await_arrival(waiting)
        while True:
            try:
                chunks = self.client.stream(GetBlob(blob=blob, offset=offset))
                for chunk in self._with_progress("saving", chunks, size - offset):
                    offset += len(chunk)
                    yield chunk
                return
            except Lost as error:
                time.sleep(self.client.dialer.pause_after(error, waiting, tries := tries + 1))

    def whole(self, start: str, body: str | None) -> str:
        """All of a text, whose rest may be in a blob."""
        return b"".join(self.fetch(body)).decode(errors="replace") if body else start

    def contents(self, views: Iterable[FileView]) -> list[Saveable]:
        return [(view["name"], self.fetch(view["blob"])) for view in views]

    def text_file(self, name: str, start: str, body: str | None = None) -> Saveable:
        return name, self.fetch(body) if body else [start.encode()]

    def save(self, contents: Sequence[Saveable], output: str, force: bool = False) -> list[str]:
        """One file goes to `output`. Several, or any for a folder, go in it under their names."""
        if output == "-":
            raise Usage("--output takes a file or a folder, not -")
        permit = self.permissions.path
        into_folder = len(contents) > 1 or output.endswith("/") or os.path.isdir(permit(output))
        if into_folder:
            os.makedirs(permit(output), exist_ok=True)
        elif not force:
            refuse_to_replace(permit(output), output)
        saved = []
        for name, chunks in contents:
            saved.append(self._free_name(output, name) if into_folder else output)
            _write(permit(saved[-1]), chunks)
        return saved

    def _await_arrival(self, waiting: AwaitBlob) -> int:
        received, moved = -1, time.monotonic()
        while not (state := self.client.call(waiting))["here"]:
            self.progress("receiving", state["received"], state["size"])
            if state["problem"] and time.monotonic() - moved > _TROUBLED:
                raise Refusal(state["problem"])
            if state["received"] != received:
                received, moved = state["received"], time.monotonic()
            elif time.monotonic() - moved > _STALL:
                raise Refusal(
                    f"only {received} of {state['size']} bytes have arrived, and nobody online has "
                    "the rest; the transfer resumes by itself, so try again when the sender is back"
                )
        return state["size"]

    def _with_progress(self, label: str, chunks: Iterable[bytes], total: int) -> Iterator[bytes]:
        done = 0
        for chunk in chunks:
            yield chunk
            done += len(chunk)
            if total > CHUNK:
                self.progress(label, done, total)
        if total > CHUNK:
            self.progress("", 0, 0)

    def _free_name(self, folder: str, name: str) -> str:
        """The peer chose the name, so it may neither leave the folder, hide, nor replace a file."""
        name = "".join(filter(str.isprintable, os.path.basename(name))).lstrip(".-")
        stem, extension = os.path.splitext(name.encode()[:200].decode(errors="ignore") or "file")
        path, copy = os.path.join(folder, stem + extension), 1
        while os.path.lexists(self.permissions.path(path)):
            copy += 1
            path = os.path.join(folder, f"{stem}-{copy}{extension}")
        return path


def refuse_to_replace(path: str, given: str) -> None:
    """An empty file, as `mktemp` makes, holds nothing to lose."""
    if os.path.isfile(path) and os.path.getsize(path):
        raise Refusal(f"{given} exists already; choose another name, or add --force to replace it")


def _name(path: str) -> str:
    return os.fsencode(os.path.basename(path)).decode(errors="replace")


def _chunks(source: io.BufferedIOBase, start: bytes) -> Iterator[bytes]:
    yield start
    while chunk := source.read(CHUNK):
        yield chunk


def _checked_text(chunks: Iterable[bytes]) -> Iterator[bytes]:
    decode = codecs.getincrementaldecoder("utf-8")().decode
    for chunk in chunks:
        decode(chunk)
        yield chunk
    decode(b"", True)


def _write(path: str, chunks: Iterable[bytes]) -> None:
    """All or nothing, unless the path is a device or a pipe."""
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            with open(path, "wb") as file:
                file.writelines(chunks)
        else:
            target = Path(os.path.realpath(path))
            target.parent.stat()  # a folder that is not there is more likely a slip than a wish
            files.replace(target, chunks)
    except OSError as error:
        raise Refusal(f"cannot write {path}: {error.strerror}") from None
