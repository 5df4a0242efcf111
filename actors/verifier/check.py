"""Running one check. Every check of every run goes through here."""

import os
import re

import trio
from attrs import frozen

from gossip.actors.confinement import safe_mode
from gossip.actors.confinement.launch import Launch
from gossip.actors.programs import process
from gossip.actors.verifier.allowed import Allowed
from gossip.actors.workspaces.workspace import Workspace
from gossip.protocol.work.evidence import MAX_OUTPUT, TIMED_OUT, CheckRun

# Afterwards this counts what is left of stdin. A check that never reads the result is about the
# tree alone, so on the last tip it need run only once, however many subtasks have it.
_COUNTING = (
    '/bin/sh -c "$1"; status=$?; printf "\\036unread %s\\036" $(command -p wc -c); exit $status'
)
_UNREAD = re.compile(rb"\x1eunread (\d+)\x1e")


@frozen
class Check:
    command: str
    subtask: str = ""
    result: bytes = b""  # for its stdin
    base: str = ""  # the commit that the change was applied to


async def run_check(
    check: Check, run: str, workspace: Workspace | None, allowed: Allowed
) -> CheckRun:
    """A workspace holds a worker's code, so there it is confined. With none, it runs in the
    user's own folder. What it printed is redacted, since a worker may be sent it.
    """
    sandbox, time_limit = allowed.sandbox, allowed.check_time
    await safe_mode.refuse_if_on(sandbox.gossip_home)
    variables, command, launch = (
        {"GOSSIP_RUN": run, "GOSSIP_SUBTASK": check.subtask},
        check.command,
        None,
    )
    if workspace:
        launch = Launch(sandbox, workspace.policy(variables | {"GOSSIP_BASE": check.base}))
        command = workspace.localize(command)
        if sandbox.is_on:  # now, or the first check's time would include it
            await trio.to_thread.run_sync(sandbox.survey)
    began, argv = trio.current_time(), [*process.shell(_COUNTING), "sh", command]
    status, output = TIMED_OUT, f"It did not end in {time_limit:g} s, and was stopped.".encode()
    with trio.move_on_after(time_limit):
        try:
            if launch:
                ended = await launch.run(argv, check.result)
            else:
                ended = await process.run(
                    argv, check.result, allowed.folder, os.environ | variables
                )
            status, output = ended.status, ended.output
        except process.Flood as flood:
            output = str(flood).encode()
    seconds, kept = round(trio.current_time() - began, 3), _kept(output)
    said = launch.explain(kept) if launch and status else sandbox.secrets.redact(kept)
    has_read = any(int(left) < len(check.result) for left in _UNREAD.findall(output[-MAX_OUTPUT:]))
    return CheckRun(check.command, status, seconds, said, read_result=has_read)


def _kept(output: bytes) -> str:
    """A test runner ends with its summary, so the end is what is kept."""
    cut = len(output) - MAX_OUTPUT
    end = _UNREAD.sub(b"", output[-MAX_OUTPUT:]).decode(errors="replace").strip()
    return f"[the first {cut:,} bytes are left out]\n{end}" if cut > 0 else end
