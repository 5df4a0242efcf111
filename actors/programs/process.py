"""Running a program so that nothing it starts outlives it, or us.

The program joins the process group of a guard: a shell that waits for our end of a pipe to close.
That happens however we end, `kill -9` included, and the guard then ends the whole group.
"""

import os
import signal
import sys
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT

import trio
from attrs import frozen
lazy import psutil

from gossip.actors.programs import strays
from gossip.protocol import text
from gossip.protocol.errors import Refusal

MAX_OUTPUT = 128 << 20
_TAIL = 8000  # bytes of stderr that are kept
_LINES_AT_ONCE = 200  # of a flood on stderr, only the latest are passed on
_GRACE = 2  # from SIGTERM to SIGKILL, for a harness to stop tools that have groups of their own
_GUARD = f"trap '' TERM; read _; kill -TERM 0; sleep {_GRACE}; \"$@\"; kill -KILL 0"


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


class Pipe:
    """A running program's stdin and stdout."""

    def __init__(self, process: trio.Process) -> None:
        assert process.stdin and process.stdout
        self._process, self._stdin, self._stdout = process, process.stdin, process.stdout
        self._unread = bytearray()
        self._sending = trio.Lock()

    @property
    def pid(self) -> int:
        return self._process.pid

    async def send(self, data: bytes) -> None:
        async with self._sending:
            with suppress(trio.BrokenResourceError, trio.ClosedResourceError):  # it need not read
                await self._stdin.send_all(data)

    async def close_input(self) -> None:
        await self._stdin.aclose()

    async def read_line(self) -> bytes:
        """With its line break. It is empty only at the end, and loses nothing if cancelled."""
        await trio.lowlevel.checkpoint_if_cancelled()
        searched = 0
        while (end := self._unread.find(b"\n", searched)) < 0:
            searched = len(self._unread)
            if not await self._fill():
                return self._take(searched)
        return self._take(end + 1)

    async def read_all(self) -> bytes:
        while await self._fill():
            pass
        return self._take(len(self._unread))

    async def wait(self) -> int:
        return await self._process.wait()

    async def _fill(self) -> bool:
        try:
            chunk = await self._stdout.receive_some()
        except trio.ClosedResourceError:
            return False
        self._unread += chunk
        if len(self._unread) > MAX_OUTPUT:
            self._unread.clear()  # the traceback would keep it until a full collection
            raise Flood(f"the command wrote over {text.size(MAX_OUTPUT)}, and was stopped")
        return bool(chunk)

    def _take(self, size: int) -> bytes:
        taken = bytes(memoryview(self._unread)[:size])
        del self._unread[:size]
        return taken


type Talk = Callable[[Pipe], Awaitable[bytes | None]]


async def collect(pipe: Pipe) -> bytes:
    output = await pipe.read_all()
    await pipe.wait()
    return output


async def run(
    argv: Sequence[str],
    stdin: bytes,
    folder: Path,
    environment: Mapping[str, str],
    on_errors: Callable[[str], None] | None = None,
) -> Ended:
    """Give a program all its input, and take all its output."""
    return await converse(argv, stdin, folder, environment, collect, on_errors)


async def converse(
    argv: Sequence[str],
    stdin: bytes | None,
    folder: Path,
    environment: Mapping[str, str],
    talk: Talk,
    on_errors: Callable[[str], None] | None = None,
    descriptors: Sequence[int] = (),
) -> Ended:
    """Run a program until `talk` returns, with whatever should count as its output.

    With no `stdin`, that stays open for `talk`. With no `on_errors`, stderr is mixed into stdout.
    """
    escaped = strays.Strays()
    guarding = [*shell(_GUARD), "guard", sys.executable, "-P", strays.__file__, escaped.mark]
    with trio.CancelScope(shield=True):
        guard = await trio.lowlevel.open_process(
            guarding, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, process_group=0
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
                    env={**environment, "PWD": str(folder), escaped.mark: "1"},
                    process_group=guard.pid,
                    pass_fds=descriptors,
                )
            )
        output, errors = await _attend(started[1], guard.pid, stdin, talk, on_errors)
    except OSError as error:
        raise Refusal(f"cannot run {error.filename or argv[0]}: {error.strerror}") from None
    finally:
        with trio.CancelScope(shield=True):
            await _end(started)
            escaped.end()
    return Ended(started[1].returncode or 0, output, errors)


async def _attend(
    process: trio.Process,
    group: int,
    stdin: bytes | None,
    talk: Talk,
    on_errors: Callable[[str], None] | None,
) -> tuple[bytes, bytes]:
    pipe, errors = Pipe(process), bytearray()

    async def feed(data: bytes) -> None:
        await pipe.send(data)
        await pipe.close_input()

    async def follow(stream: trio.abc.ReceiveStream, tell: Callable[[str], None]) -> None:
        with suppress(trio.ClosedResourceError):
            async for chunk in stream:
                lines = (errors.rpartition(b"\n")[2] + chunk).splitlines()
                errors[:] = (errors + chunk)[-_TAIL:]
                for line in filter(bytearray.strip, lines[-_LINES_AT_ONCE:]):
                    tell(line.decode(errors="replace"))

    async def sweep() -> None:
        await process.wait()
        _signal(group, signal.SIGKILL)  # what it left running may hold its pipes open
        await trio.sleep(_GRACE)
        for stream in filter(None, (process.stdout, process.stderr)):
            await stream.aclose()

    outcome: bytes | Refusal | None = None
    async with trio.open_nursery() as background:
        background.start_soon(sweep)
        if stdin is not None:
            background.start_soon(feed, stdin)
        async with trio.open_nursery() as following:
            if process.stderr and on_errors:
                following.start_soon(follow, process.stderr, on_errors)
            try:
                outcome = await talk(pipe)
            except Refusal as refusal:  # or the nurseries would wrap it in groups
                outcome = refusal
            if process.returncode is None:
                following.cancel_scope.cancel()
        background.cancel_scope.cancel()
    if isinstance(outcome, Refusal):
        raise outcome
    return outcome or b"", bytes(errors)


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
