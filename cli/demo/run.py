"""Putting the demo on, and taking it down however it ends."""

from collections.abc import Awaitable, Callable

import trio

from gossip.actors.runtime import program
from gossip.cli.demo.processes import Json, open_processes
from gossip.cli.demo.script import HOME, Script
from gossip.protocol.control.caller import Caller
lazy from gossip.cli.tui.app import App

_PACE, _WATCHED_PACE = 0.6, 1.8  # seconds for a worker's turn
_LAST_LOOK = 3.0


def narrated(tell: Callable[[str], None], keep: str) -> Json:
    async def show() -> Json:
        async with open_processes() as processes:
            script = Script(processes, _PACE, tell, keep)
            await script.meet()
            return await script.perform()

    return _until_interrupted(show)


def watched(caller: Caller, keep: str) -> Json:
    """On the live screen. It closes by itself at the end, unless the user has pressed a key.

    The report is empty if the user quits before the end.
    """

    async def show() -> Json | None:
        report: Json = {}
        async with open_processes() as processes, trio.open_nursery() as nursery:
            app = App(str(processes.folder / HOME), caller)
            app.state.focus = app.state.plans
            script = Script(processes, _WATCHED_PACE, app.tell, keep)

            async def perform() -> None:
                report.update(await script.perform())
                await trio.sleep(_LAST_LOOK)
                if not app.was_touched:
                    nursery.cancel_scope.cancel()
                app.tell("the demo is over: look round, and press q for the report")

            await script.meet()
            nursery.start_soon(perform)
            await app.run()
            nursery.cancel_scope.cancel()
        return None if app.was_signalled and not report else report

    return _until_interrupted(show)


def _until_interrupted(show: Callable[[], Awaitable[Json | None]]) -> Json:
    if (report := program.run_until_signal(show)) is None:
        raise KeyboardInterrupt
    return report
