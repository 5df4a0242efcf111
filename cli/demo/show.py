"""Putting the demo on, and taking it down however it ends."""

import signal
from collections.abc import Awaitable, Callable

import trio

from gossip.cli.demo.play import HOME, Play
from gossip.cli.demo.stage import Json, open_stage
from gossip.cli.work import line
lazy from gossip.cli.tui.app import App

_PACE, _WATCHED_PACE = 0.6, 1.8  # seconds for a worker's turn
_LAST_LOOK = 3.0


def narrated(tell: Callable[[str], None]) -> Json:
    async def show() -> Json:
        async with open_stage() as stage:
            play = Play(stage, _PACE, tell)
            await play.meet()
            return await play.perform()

    return _until_interrupted(show)


def watched(caller: Json) -> Json:
    """On the live screen. It closes by itself at the end, unless the user has pressed a key.

    The report is empty if the user quits before the end.
    """

    async def show() -> Json | None:
        report: Json = {}
        async with open_stage() as stage, trio.open_nursery() as nursery:
            app = App(str(stage.folder / HOME), caller)
            app.state.focus = app.state.plans
            play = Play(stage, _WATCHED_PACE, app.tell)

            async def perform() -> None:
                report.update(await play.perform())
                await trio.sleep(_LAST_LOOK)
                if not app.was_touched:
                    nursery.cancel_scope.cancel()
                app.tell("the demo is over: look round, and press q for the report")

            await play.meet()
            nursery.start_soon(perform)
            await app.run()
            nursery.cancel_scope.cancel()
        return None if app.was_signalled and not report else report

    return _until_interrupted(show)


def _until_interrupted(show: Callable[[], Awaitable[Json | None]]) -> Json:
    """A signal cancels the show, and later ones cannot cut its cleaning short."""

    async def main() -> Json | None:
        report = None
        with trio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, signal.SIGHUP) as signals:
            async with trio.open_nursery() as nursery:

                async def cancel_on_signal() -> None:
                    await anext(signals)
                    nursery.cancel_scope.cancel()

                nursery.start_soon(cancel_on_signal)
                report = await show()
                nursery.cancel_scope.cancel()
        return report

    if (report := line.run(main)) is None:
        raise KeyboardInterrupt
    return report
