"""Room for a server's clients."""

import resource
from contextlib import suppress

_OPEN_FILES = 8192  # macOS starts a process with 256, and each client takes one


def allow_open_files() -> None:
    with suppress(ValueError, OSError):
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(_OPEN_FILES, hard)), hard))
