"""Making a write survive a power cut."""

import fcntl
import os
import sys
from contextlib import suppress
from pathlib import Path


def sync(path: Path) -> None:
    """A file's contents, or a folder's names."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
        if sys.platform == "darwin":  # there fsync stops at the drive's cache
            with suppress(OSError):  # network volumes can do no more
                fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    finally:
        os.close(descriptor)
