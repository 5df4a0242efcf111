"""What a worker's owner has chosen."""

from attrs import evolve, field, frozen

from gossip.actors.confinement.sandbox import Sandbox
from gossip.actors.worker.driver import Driver
from gossip.protocol import codec
from gossip.protocol.control.answers.work import WorkConfig
from gossip.protocol.errors import Refusal
from gossip.protocol.keys.trust import Capability
from gossip.protocol.work.budget import Budget, Metering, no_price
from gossip.protocol.work.usage import Price, price_of


@frozen
class WorkerSettings:
    allow: tuple[str, ...] = ()  # peers whose tasks it takes, beside those trusted or granted
    capability: Capability = Capability.WORK  # what any other peer needs a grant of
    slots: int = 1
    write: bool = False
    time_limit: float = 3600.0  # for one turn
    temporary: bool = False  # it works for one run, and ends at `gossip stop`
    daily_cap: Budget = field(factory=Budget)  # for each peer
    sandbox: Sandbox | None = None  # by default, as config.toml has it
    is_unconfined: bool = False  # a harness with no sandbox, which nothing keeps from writing
    price: Price | None = None  # these two are from config.toml
    stall_seconds: float = 300.0


def price_for(driver: Driver, config: WorkConfig) -> Price | None:
    return price_of(codec.parse(dict[str, Price], config["prices"]), driver.harness, driver.model)


def configured(settings: WorkerSettings, driver: Driver, config: WorkConfig) -> WorkerSettings:
    price = price_for(driver, config)
    cap, metering = settings.daily_cap, driver.metering.given(price)
    if cap.cost is not None and metering is not Metering.COST:
        raise Refusal(no_price(driver.harness, "--daily-cost", metering))
    if cap.tokens is not None and metering is Metering.NOTHING:
        raise Refusal(f"{driver.harness} reports no tokens, so --daily-tokens could not be kept")
    return evolve(settings, price=price, stall_seconds=config["stall_seconds"])
