"""Running a program so that nothing it starts outlives it, or us.

The program joins the process group of a guard: a shell that waits for our end of a pipe to close.
That happens however we end, `kill -9` included, and the guard then ends the whole group.
"""

import os
import signal
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT

import trio
from attrs import frozen
lazy import psutil

from gossip.protocol import text
from gossip.protocol.errors import Refusal

MAX_OUTPUT = 128 << 20
_TAIL = 8000  # bytes of stderr that are kept
_GRACE = 2  # from SIGTERM to SIGKILL, for a harness to stop tools that have groups of their own
_GUARD = f"trap '' TERM; read _; kill -TERM 0; sleep {_GRACE}; kill -KILL 0"


class Flood(Refusal):
    pass


@frozen
class Ended:
    status: int
    output: bytes
    errors: bytes

    def complaint(self, who: str) -> str:
        how = f"exited with status {self.status}"
        how = f"was killed by signal {-self.status}" if self.status < 0 else how
        said = (self.errors.strip() or self.output[-_TAIL:]).decode(errors="replace").strip()
        return text.lines(f"{who} {how}" + ":" * bool(said), said)


def shell(command: str) -> list[str]:
    return ["/bin/sh", "-c", command]


async def run(
    argv: Sequence[str],
    stdin: bytes,
    folder: Path,
    environment: Mapping[str, str],
    on_errors: Callable[[str], None] | None = None,
) -> Ended:
    """With no `on_errors`, stderr is mixed into the output."""
    with trio.CancelScope(shield=True):
        guard = await trio.lowlevel.open_process(
            shell(_GUARD), stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, process_group=0
        )
    started = [guard]
    try:
        with trio.CancelScope(shield=True):
            started.append(
                await trio.lowlevel.open_process(
                    argv,
                    stdin=PIPE,
                    stdout=PIPE,
                    stderr=PIPE if on_errors else STDOUT,
                    cwd=folder,
                    env={**environment, "PWD": str(folder)},
                    process_group=guard.pid,
                )
            )
        return await _converse(started[1], guard.pid, stdin, on_errors)
    except OSError as error:
        raise Refusal(f"cannot run {error.filename or argv[0]}: {error.strerror}") from None
    finally:
        with trio.CancelScope(shield=True):
            await _end(started)


async def _converse(
    process: trio.Process, group: int, stdin: bytes, on_errors: Callable[[str], None] | None
) -> Ended:
    output, errors = bytearray(), bytearray()

    async def feed(pipe: trio.abc.SendStream) -> None:
        with suppress(trio.BrokenResourceError):  # it need not read all of it
            await pipe.send_all(stdin)
        await pipe.aclose()

    async def collect(pipe: trio.abc.ReceiveStream) -> None:
        async for chunk in pipe:
            output.extend(chunk)
            if len(output) > MAX_OUTPUT:
                nursery.cancel_scope.cancel()

    async def follow(pipe: trio.abc.ReceiveStream, tell: Callable[[str], None]) -> None:
        async for chunk in pipe:
            errors[:] = (errors + chunk)[-_TAIL:]
            tell(errors.rstrip().rpartition(b"\n")[2].decode(errors="replace"))

    assert process.stdin and process.stdout
    try:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(feed, process.stdin)
            nursery.start_soon(collect, process.stdout)
            if process.stderr and on_errors:
                nursery.start_soon(follow, process.stderr, on_errors)
            await process.wait()
            _signal(group, signal.SIGKILL)  # what it left running may hold its pipes open
            nursery.cancel_scope.relative_deadline = _GRACE
        if len(output) > MAX_OUTPUT:
            raise Flood(f"the command wrote over {text.size(MAX_OUTPUT)}, and was stopped")
        return Ended(process.returncode or 0, bytes(output), bytes(errors))
    finally:
        output.clear()  # tracebacks and the closures above would keep it until a full collection


async def _end(started: list[trio.Process]) -> None:
    guard, last = started[0], started[-1]
    if last is not guard and last.returncode is None:
        groups = _groups_under(last.pid)
        for group in groups:
            _signal(group, signal.SIGTERM)
        with trio.move_on_after(_GRACE):
            await last.wait()
        for group in groups:
            _signal(group, signal.SIGKILL)
    _signal(guard.pid, signal.SIGKILL)  # the guard is not yet reaped, so the id is still ours
    for process in started:
        process.kill()
        await process.wait()
        for pipe in filter(None, (process.stdin, process.stdout, process.stderr)):
            await pipe.aclose()


def _groups_under(root: int) -> set[int]:
    """A process's group, and those that its descendants have made for themselves."""
    family, groups = [root], set()
    with suppress(psutil.Error, OSError):  # it has just ended, or a sandbox hides the others
        family += [child.pid for child in psutil.Process(root).children(recursive=True)]
    for pid in family:
        with suppress(OSError):
            groups.add(os.getpgid(pid))
    return groups - {os.getpgrp()}


def _signal(group: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):  # macOS, for a group that has all ended
        os.killpg(group, number)
