"""The processes that host harness sessions. psutil is imported only once there is one."""

import os
import re
import subprocess
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

import trio
from attrs import frozen

if TYPE_CHECKING:
    import psutil

_SHELLS = {"sh", "bash", "dash", "zsh", "fish", "ksh"}
_DRIFT = 5.0  # a process's birth is reckoned from the wall clock, which gets adjusted
_QUEUE_TIME = 20.0
_CODEX_FINDS_ITSELF_BY = ("HOME", "CODEX_HOME", "PATH", "TMPDIR", "XDG_RUNTIME_DIR")


@frozen
class Host:
    pid: int
    born: float  # pids are reused

    def is_(self, other: "Host | None") -> bool:
        return bool(other and self.pid == other.pid and abs(self.born - other.born) < _DRIFT)

    def is_alive(self) -> bool:
        return any(self.is_(host) for host, _ in _lineage(self.pid, 1))

    async def ending(self) -> None:
        import psutil

        with suppress(psutil.Error):
            if self.is_alive():
                wait = psutil.Process(self.pid).wait
                # A limiter of its own: this thread sleeps for as long as the harness runs.
                alone = trio.CapacityLimiter(1)
                await trio.to_thread.run_sync(wait, abandon_on_cancel=True, limiter=alone)


def above(pid: int) -> Iterator[Host]:
    """A process and its ancestors, nearest first."""
    return (host for host, _ in _lineage(pid))


def of_hook(pid: int) -> Host | None:
    """A harness runs its hooks itself, or through a shell."""
    return next((host for host, names in _lineage(pid) if names[0] not in _SHELLS), None)


def innermost(pid: int, harnesses: Collection[str]) -> tuple[str, Host] | None:
    """The nearest process, from this one up, that goes by the name of one of some harnesses."""
    for host, names in _lineage(pid):
        for word in re.findall("[a-z]+", " ".join(names).lower()):
            if word in harnesses:
                return word, host
    return None


async def queue_in_codex(host: Host, thread: str, notice: str) -> bool:
    """The one subprocess that a supervisor runs. The system says where Codex is; no client does."""
    import psutil

    with suppress(psutil.Error, OSError), trio.move_on_after(_QUEUE_TIME):
        process = psutil.Process(host.pid)
        program, theirs = process.exe(), process.environ()
        if host.is_alive() and os.path.basename(program).startswith("codex"):
            done = await trio.run_process(
                [program, "queue", f"--thread={thread}", f"--message={notice}"],
                env={key: theirs[key] for key in _CODEX_FINDS_ITSELF_BY if key in theirs},
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                check=False,
            )
            return done.returncode == 0
    return False


def is_codex_exec(host: Host) -> bool:
    """Whether a Codex is a headless run. Its hooks are not told."""
    import psutil

    with suppress(psutil.Error):
        return bool({"exec", "e", "review"} & set(psutil.Process(host.pid).cmdline()))
    return True


def _lineage(pid: int, limit: int = 64) -> Iterator[tuple[Host, list[str]]]:
    import psutil

    with suppress(psutil.Error):
        while pid > 0 and (limit := limit - 1) >= 0:
            process = psutil.Process(pid)
            if process.status() == psutil.STATUS_ZOMBIE:
                return
            yield Host(pid, process.create_time()), _names(process)
            pid = process.ppid()


def _names(process: "psutil.Process") -> list[str]:
    """The program's name and, if it is Node, that of its script."""
    program, *arguments = process.cmdline() or [process.name()]
    names = [os.path.basename(program).lstrip("-")]
    if names[0] in ("node", "bun"):
        names += [os.path.basename(word) for word in arguments if not word.startswith("-")][:1]
    return names
