"""Running one check. Every check of every run goes through here."""

import os
from collections.abc import Mapping
from pathlib import Path

import trio
from attrs import frozen

from gossip.actors.confinement import safe_mode
from gossip.actors.confinement.launch import Launch
from gossip.actors.confinement.sandbox import Sandbox
from gossip.actors.programs import process
from gossip.actors.workspaces.workspace import Workspace
from gossip.protocol.work.evidence import MAX_OUTPUT, TIMED_OUT, CheckRun


@frozen
class Place:
    """Where a check runs."""

    folder: Path
    workspace: Workspace | None  # it holds a worker's code; with none, the folder is the user's
    sandbox: Sandbox


async def run_check(
    command: str, stdin: bytes, place: Place, variables: Mapping[str, str], time_limit: float
) -> CheckRun:
    """What it printed is redacted, since the worker is sent it."""
    sandbox, workspace, argv = place.sandbox, place.workspace, process.shell(command)
    await safe_mode.refuse_if_on(sandbox.gossip_home)
    launch = Launch(sandbox, workspace.policy(variables)) if workspace else None
    began = trio.current_time()
    status, output = TIMED_OUT, f"It did not end in {time_limit:g} s, and was stopped."
    with trio.move_on_after(time_limit):
        try:
            if launch:
                ended = await launch.run(argv, stdin)
            else:
                ended = await process.run(argv, stdin, place.folder, {**os.environ, **variables})
            status, output = ended.status, _kept(ended.output)
        except process.Flood as flood:
            output = str(flood)
    seconds = round(trio.current_time() - began, 3)
    said = launch.explain(output) if launch and status else sandbox.secrets.redact(output)
    return CheckRun(command, status, seconds, said)


def _kept(output: bytes) -> str:
    """A test runner ends with its summary, so the end is what is kept."""
    cut = len(output) - MAX_OUTPUT
    end = output[-MAX_OUTPUT:].decode(errors="replace").strip()
    return f"[the first {cut:,} bytes are left out]\n{end}" if cut > 0 else end
