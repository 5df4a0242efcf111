"""A command's limits on a run, checked before any token is spent."""

import math
import time
from collections.abc import Awaitable, Callable

import trio

from gossip.actors.client.blocking import Client
from gossip.actors.verifier.planner import Planner
from gossip.actors.worker.driver import CannotWork, Spent
from gossip.actors.worker.drivers.harness import HarnessDriver
from gossip.actors.worker.meter import Meter
from gossip.actors.worker.settings import price_for
from gossip.cli.actions.run_options import Options
from gossip.protocol import text
from gossip.protocol.control.operations.runs import Limits
from gossip.protocol.control.operations.work import ReadWorkConfig
from gossip.protocol.errors import Refusal, Usage
from gossip.protocol.work.budget import Budget, Metering, no_price
from gossip.protocol.work.rest import Halt, rest_until
from gossip.protocol.work.usage import TokenUsage

# Any other halt of a first turn needs the user, who has only just typed the command.
_PASSING = (Halt.USAGE_LIMIT, Halt.RATE_LIMIT, Halt.OVERLOAD)
_PLANNER_RESTS = 8  # each try starts afresh, and may spend tokens
_CLOCK_CHECK = 60.0  # Trio's clock stops while a laptop sleeps
_SPENT_ON_PLAN = "the planner spent the whole budget on the plan; give a higher one"


def limits(client: Client, options: Options, planning: TokenUsage | None) -> Limits:
    """This also refuses a harness that is not installed, before the run has begun."""
    drivers = [HarnessDriver.of(spec) for spec in (*options.spawn, options.planner) if spec]
    budget = _budget(options)
    for driver in drivers if budget.cost else ():
        metering = driver.metering.given(price_for(driver, client.call(ReadWorkConfig())))
        if metering is not Metering.COST:
            raise Refusal(no_price(driver.harness, "--max-cost", metering))
    return Limits(budget=budget, timeout=options.timeout or 0, planning=planning)


async def planned[T](
    plan: Callable[[], Awaitable[T]], wait: float | None, say: Callable[[str], None]
) -> T:
    """There is no run yet that could be paused, so the command itself waits out a limit."""
    deadline, rests = time.time() + (math.inf if wait is None else wait), 0
    while True:
        try:
            return await plan()
        except Spent:
            raise Refusal(_SPENT_ON_PLAN) from None
        except CannotWork as stop:
            rests += 1
            until = rest_until(stop.halt, stop.until or 0, rests, time.time())
            why = f"the planner cannot work now ({stop.halt.value}): {stop}"
            left = text.age(until - time.time())
            if stop.halt not in _PASSING or until > deadline or rests > _PLANNER_RESTS:
                when = f"in {left}" if stop.until else "later"
                raise Refusal(f"{why}\nTry again {when}, or choose another --planner.") from None
        say(f"Paused, since {why}\nThis command tries again in {left}; leave it running.")
        while (seconds := until - time.time()) > 0:  # noqa: ASYNC110
            await trio.sleep(min(seconds, _CLOCK_CHECK))


def planning_meter(client: Client, options: Options, planner: Planner) -> Meter:
    return planner.meter(_budget(options), client.call(ReadWorkConfig()))


def _budget(options: Options) -> Budget:
    given = options.max_tokens, options.max_cost, options.timeout
    if not all(limit is None or 0 < limit <= 1e15 for limit in given):
        raise Usage("a limit on tokens, cost or time must be more than 0")
    return Budget(options.max_tokens, options.max_cost)
