"""Running a plan's `setup` command."""

import os
from collections.abc import Awaitable, Callable

import trio

from gossip.actors.programs import process
from gossip.actors.workspaces.workspace import Workspace
from gossip.protocol.errors import Refusal

TIME_LIMIT = 1800.0

type Runner = Callable[[Workspace, str], Awaitable[process.Ended]]


class SetupFailed(Refusal):
    pass


async def run(workspace: Workspace, command: str) -> process.Ended:
    environment = workspace.environment(os.environ)
    return await process.run(process.shell(command), b"", workspace.folder, environment)


def complete(runner: Runner, workspace: Workspace, command: str) -> None:
    """Call it from a thread that Trio started."""

    async def within_limit() -> None:
        with trio.move_on_after(TIME_LIMIT):
            ended = await runner(workspace, workspace.localize(command))
            if ended.status:
                raise SetupFailed(ended.complaint("The plan's setup"))
            return
        raise SetupFailed(f"The plan's setup did not end in {TIME_LIMIT:g} s.")

    trio.from_thread.run(within_limit)
