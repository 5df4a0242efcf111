"""Replacing a file that may be the user's own."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path


def replace(path: Path, chunks: Iterable[bytes], mode: int = 0o666) -> None:
    """Whole or not at all, and as private as it was. `mode`, less the umask, is for a new file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
    try:
        descriptor = os.open(draft, flags, 0o600 if path.exists() else mode)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    try:
        with open(descriptor, "wb") as file:
            file.writelines(chunks)
            file.flush()
            os.fsync(descriptor)
        if path.exists():
            shutil.copymode(path, draft)
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)
