"""A command's limits on a run, checked before any token is spent."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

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
from gossip.protocol.work.usage import TokenUsage


def limits(client: Client, options: Options, planning: TokenUsage | None) -> Limits:
    """This also refuses a harness that is not installed, before the run has begun."""
    drivers = [HarnessDriver.of(spec) for spec in (*options.spawn, options.planner) if spec]
    budget = _budget(options)
    for driver in drivers if budget.cost else ():
        metering = driver.metering.given(price_for(driver, client.call(ReadWorkConfig())))
        if metering is not Metering.COST:
            raise Refusal(no_price(driver.harness, "--max-cost", metering))
    return Limits(budget=budget, timeout=options.timeout or 0, planning=planning)


@contextmanager
def planning(client: Client, options: Options, planner: Planner) -> Iterator[Meter]:
    """There is no run yet that could be paused."""
    try:
        yield planner.meter(_budget(options), client.call(ReadWorkConfig()))
    except Spent:
        raise Refusal("the planner spent the whole budget on the plan; give a higher one") from None
    except CannotWork as stop:
        wait = f"in {text.age(stop.until - time.time())}" if stop.until else "later"
        raise Refusal(
            f"the planner cannot work now ({stop.halt.value}): {stop}\n"
            f"Try again {wait}, or choose another --planner."
        ) from None


def _budget(options: Options) -> Budget:
    given = options.max_tokens, options.max_cost, options.timeout
    if not all(limit is None or 0 < limit <= 1e15 for limit in given):
        raise Usage("a limit on tokens, cost or time must be more than 0")
    return Budget(options.max_tokens, options.max_cost)
