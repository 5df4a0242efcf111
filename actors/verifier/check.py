"""Running one check. Every check of every run goes through here."""

import os
from collections.abc import Mapping
from pathlib import Path

import trio
from attrs import frozen

from gossip.actors.programs import process
from gossip.protocol.work.evidence import MAX_OUTPUT, TIMED_OUT, CheckRun


@frozen
class Place:
    """Where a check runs."""

    folder: Path
    is_workspace: bool  # it holds a worker's code; if not, it is the user's own folder


async def run_check(
    command: str, stdin: bytes, place: Place, variables: Mapping[str, str], time_limit: float
) -> CheckRun:
    began = trio.current_time()
    status, output = TIMED_OUT, f"It did not end in {time_limit:g} s, and was stopped."
    with trio.move_on_after(time_limit):
        try:
            environment = {**os.environ, **variables}
            ended = await process.run(process.shell(command), stdin, place.folder, environment)
            status, output = ended.status, _kept(ended.output)
        except process.Flood as flood:
            output = str(flood)
    return CheckRun(command, status, round(trio.current_time() - began, 3), output)


def _kept(output: bytes) -> str:
    """A test runner ends with its summary, so the end is what is kept."""
    cut = len(output) - MAX_OUTPUT
    end = output[-MAX_OUTPUT:].decode(errors="replace").strip()
    return f"[the first {cut:,} bytes are left out]\n{end}" if cut > 0 else end
