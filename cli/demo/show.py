"""Putting the demo on, and taking it down however it ends."""

import signal
from collections.abc import Awaitable, Callable

import trio

from gossip.cli.demo.play import Play
from gossip.cli.demo.stage import Json, open_stage
from gossip.cli.work import line

_PACE = 0.6


def narrated(tell: Callable[[str], None]) -> Json:
    async def show() -> Json:
        async with open_stage() as stage:
            play = Play(stage, _PACE, tell)
            await play.start_supervisors()
            return await play.perform()

    return _until_interrupted(show)


def _until_interrupted(show: Callable[[], Awaitable[Json]]) -> Json:
    """A signal cancels the show, and later ones cannot cut its cleaning short."""

    async def main() -> Json:
        report: Json = {}
        with trio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, signal.SIGHUP) as signals:
            async with trio.open_nursery() as nursery:

                async def cancel_on_signal() -> None:
                    await anext(signals)
                    nursery.cancel_scope.cancel()

                nursery.start_soon(cancel_on_signal)
                report = await show()
                nursery.cancel_scope.cancel()
        return report

    if not (report := line.run(main)):
        raise KeyboardInterrupt
    return report
