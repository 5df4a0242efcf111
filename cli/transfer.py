"""Moving bodies and files between the caller's own process and its supervisor."""

import codecs
import io
import os
import time
lazy from collections.abc import Callable, Iterable, Iterator, Sequence

from gossip.cli.command import Usage
from gossip.protocol.control import CHUNK, INLINE_TEXT, PREVIEW
from gossip.protocol.errors import Refusal
lazy from gossip.cli.command import Json
lazy from gossip.cli.context import Context

_STALL = 30.0  # how long a blob may fail to grow before we say so
_NOT_TEXT = "the text is not UTF-8; save it so, or send it with --attach"


def content(
    context: Context,
    source: io.BufferedIOBase,
    attach: Sequence[str] | None = None,
    check: Callable[[], object] = lambda: None,
) -> Json:
    """The fields of `actors.content.Content`. `check` runs before anything is uploaded."""
    files = [(path, context.open(path)) for path in attach or ()]
    try:
        with source:
            start = source.read(INLINE_TEXT + 1)
            if len(start) > INLINE_TEXT or files:
                check()
            found = _text(context, start, source)
        found["files"] = [
            {"name": _name(path), "blob": _put(context, path, _chunks(file), file)}
            for path, file in files
        ]
    except UnicodeDecodeError:
        raise Refusal(_NOT_TEXT) from None
    finally:
        for _, file in files:
            file.close()
    return found


def _name(path: str) -> str:
    return os.fsencode(os.path.basename(path)).decode(errors="replace")


def _text(context: Context, start: bytes, rest: io.BufferedIOBase) -> Json:
    if len(start) <= INLINE_TEXT:
        return {"text": start.decode()}

    def checked() -> Iterator[bytes]:
        decode = codecs.getincrementaldecoder("utf-8")().decode
        for chunk in _chunks(rest, start):
            decode(chunk)
            yield chunk
        decode(b"", True)

    body = _put(context, "", checked(), rest)
    return {"text": start[:PREVIEW].decode(errors="ignore"), "body": body}


def _chunks(source: io.BufferedIOBase, start: bytes = b"") -> Iterator[bytes]:
    yield start
    while chunk := source.read(CHUNK):
        yield chunk


def _put(context: Context, name: str, chunks: Iterable[bytes], source: io.BufferedIOBase) -> str:
    size = 0 if isinstance(source, io.BytesIO) else os.fstat(source.fileno()).st_size
    shown = _with_progress(context, f"sending {name}", chunks, size)
    url: str = context.client.upload("blob.put", shown, size=size, is_body=not name)["blob"]
    return url


def _with_progress(
    context: Context, label: str, chunks: Iterable[bytes], total: int
) -> Iterator[bytes]:
    done = 0
    for chunk in chunks:
        yield chunk
        done += len(chunk)
        if total > CHUNK:
            context.progress(label, done, total)
    if total > CHUNK:
        context.progress("")


def fetch(context: Context, blob: str) -> Iterator[bytes]:
    """A blob's bytes, once they have all reached this machine and matched their hash."""
    received, moved = -1, time.monotonic()
    while not (state := context.client.insist("blob.wait", blob=blob, seconds=0.25))["here"]:
        context.progress("receiving", state["received"], state["size"])
        if state["received"] != received:
            received, moved = state["received"], time.monotonic()
        elif time.monotonic() - moved > _STALL:
            raise Refusal(
                f"only {received} of {state['size']} bytes have arrived, and nobody online has the "
                "rest; the transfer resumes by itself, so try again when the sender is back"
            )
    chunks = context.client.download("blob.get", blob=blob)
    return _with_progress(context, "saving", chunks, state["size"])


def whole(context: Context, view: Json, field: str, body: str) -> None:
    """Replace the start of a text with all of it, if the rest is in a blob."""
    if body in view:
        view[field] = b"".join(fetch(context, view.pop(body))).decode(errors="replace")


def save(context: Context, files: list[Json], output: str) -> list[str]:
    """One file goes to `output`. Several, or any for a folder, go in it under their own names."""
    if output == "-":
        raise Usage("--output takes a file or a folder, not -")
    into_folder = len(files) > 1 or output.endswith("/") or os.path.isdir(context.path(output))
    if into_folder:
        os.makedirs(context.path(output), exist_ok=True)
    saved = []
    for file in files:
        path = _free_name(context, output, file["name"]) if into_folder else output
        chunks = fetch(context, file["blob"]) if "blob" in file else [file["text"].encode()]
        _write(context.path(path), chunks)
        saved.append(path)
    return saved


def _free_name(context: Context, folder: str, name: str) -> str:
    """The peer chose the name, so it may neither leave the folder, hide, nor replace a file."""
    name = "".join(filter(str.isprintable, os.path.basename(name))).lstrip(".-")
    stem, extension = os.path.splitext(name.encode()[:200].decode(errors="ignore") or "file")
    path, copy = os.path.join(folder, stem + extension), 1
    while os.path.lexists(context.path(path)):
        copy += 1
        path = os.path.join(folder, f"{stem}-{copy}{extension}")
    return path


def _write(path: str, chunks: Iterable[bytes]) -> None:
    """All or nothing, unless the path is a device or a pipe."""
    in_place = os.path.exists(path) and not os.path.isfile(path)
    target = path if in_place else os.path.realpath(path)
    part = target if in_place else f"{target}.{os.urandom(4).hex()}.part"
    try:
        with open(part, "wb") as file:
            if not in_place and os.path.exists(target):  # a private file stays private
                os.fchmod(file.fileno(), os.stat(target).st_mode & 0o777)
            file.writelines(chunks)
        if not in_place:
            os.replace(part, target)
    except OSError as error:
        raise Refusal(f"cannot write {path}: {error.strerror}") from None
    finally:
        if not in_place and os.path.exists(part):
            os.unlink(part)
