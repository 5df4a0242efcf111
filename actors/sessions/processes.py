"""The processes that host harness sessions. psutil is imported only once there is one."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress

import trio
lazy import psutil

from gossip.actors.store.sessions import Host

_SHELLS = {"sh", "bash", "dash", "zsh", "fish", "ksh"}


def host_of(process: psutil.Process) -> Host:
    return Host(process.pid, process.create_time() - psutil.boot_time())


def since_boot(host: Host) -> Host:
    """Release 0.1.0 stored a birth by the wall clock, which is far longer than any uptime."""
    return Host(host.pid, host.born - psutil.boot_time()) if host.born > 1e9 else host


def is_alive(host: Host) -> bool:
    return any(host.is_(found) for found, _ in _lineage(host.pid, 1))


async def ending(host: Host) -> None:
    with suppress(psutil.Error):
        if is_alive(host):
            wait = psutil.Process(host.pid).wait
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


def named(program: str, folder: str) -> Iterator[tuple[psutil.Process, Host]]:
    """This user's processes of a program, in a folder or below it."""
    for pid in psutil.pids():
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            if process.name().removesuffix(".exe") == program:
                is_here = f"{process.cwd()}/".startswith(f"{folder}/")
                if is_here and process.uids().real == os.getuid():
                    yield process, host_of(process)


def arguments(host: Host) -> list[str]:
    with suppress(psutil.Error):
        return psutil.Process(host.pid).cmdline()
    return []


def _lineage(pid: int, limit: int = 64) -> Iterator[tuple[Host, list[str]]]:
    with suppress(psutil.Error):
        while pid > 0 and (limit := limit - 1) >= 0:
            process = psutil.Process(pid)
            if process.status() == psutil.STATUS_ZOMBIE:
                return
            yield host_of(process), _names(process)
            pid = process.ppid()


def _names(process: psutil.Process) -> list[str]:
    """The program's name and, if it is Node, that of its script."""
    program, *arguments = process.cmdline() or [process.name()]
    names = [os.path.basename(program).lstrip("-")]
    if names[0] in ("node", "bun"):
        names += [os.path.basename(word) for word in arguments if not word.startswith("-")][:1]
    return names
