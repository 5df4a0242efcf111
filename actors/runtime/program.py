"""Running Trio as a program does: until a signal, and with plain errors."""

import signal
from collections.abc import Awaitable, Callable
from functools import partial

import trio

from gossip.protocol.errors import first_leaf


async def until_signal[R](main: Callable[[], Awaitable[R]]) -> R | None:
    """None if a signal ended it. Later signals cannot cut its cleaning short."""
    result, endings = None, [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # as `nohup` leaves it
        endings.append(signal.SIGHUP)
    with trio.open_signal_receiver(*endings) as signals:
        async with trio.open_nursery() as nursery:

            async def cancel_on_signal() -> None:
                await anext(signals)
                nursery.cancel_scope.cancel()

            nursery.start_soon(cancel_on_signal)
            result = await main()
            nursery.cancel_scope.cancel()
    return result


def run[R](main: Callable[[], Awaitable[R]]) -> R:
    """`trio.run`, raising the first error itself where Trio would raise a group."""
    try:
        return trio.run(main)
    except BaseExceptionGroup as group:
        raise first_leaf(group) from None


def run_until_signal[R](main: Callable[[], Awaitable[R]]) -> R | None:
    return run(partial(until_signal, main))
