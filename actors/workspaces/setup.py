"""Running a plan's `setup` command."""

from collections.abc import Awaitable, Callable
from functools import partial

import trio

from gossip.actors.confinement import safe_mode
from gossip.actors.confinement.launch import Launch
from gossip.actors.confinement.sandbox import Sandbox
from gossip.actors.programs import process
from gossip.actors.workspaces.workspace import Workspace
from gossip.protocol.errors import Refusal

TIME_LIMIT = 1800.0
_SHOWN = 7000  # bytes of a failure's output

type Runner = Callable[[Workspace, str], Awaitable[process.Ended]]


class SetupFailed(Refusal):
    pass


async def run(workspace: Workspace, command: str, sandbox: Sandbox | None = None) -> process.Ended:
    sandbox = sandbox or Sandbox()
    await safe_mode.refuse_if_on(sandbox.gossip_home)
    launch = Launch(sandbox, workspace.policy(installs=True))
    ended = await launch.run(process.shell(command), b"")
    if not ended.status:
        return ended
    said = launch.explain(ended.output[-_SHOWN:].decode(errors="replace"))
    if workspace.guarded and sandbox.is_on:
        said += "\nIn a run with a remote worker, it cannot read decrypted or copied files."
    return process.Ended(ended.status, said.encode(), b"")


def runner(sandbox: Sandbox) -> Runner:
    return partial(run, sandbox=sandbox)


def complete(runner: Runner, workspace: Workspace, command: str, who: str) -> None:
    """Call it from a thread that Trio started."""

    async def within_limit() -> None:
        with trio.move_on_after(TIME_LIMIT):
            ended = await runner(workspace, workspace.localize(command))
            if ended.status:
                raise SetupFailed(ended.complaint(who))
            return
        raise SetupFailed(f"{who} did not end in {TIME_LIMIT:g} s.")

    trio.from_thread.run(within_limit)
