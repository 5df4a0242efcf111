"""What a worker's owner has chosen."""

from attrs import frozen

from gossip.protocol.keys.trust import Capability


@frozen
class WorkerSettings:
    allow: tuple[str, ...] = ()  # peers whose tasks it takes, beside those trusted or granted
    capability: Capability = Capability.WORK  # what any other peer needs a grant of
    slots: int = 1
    write: bool = False
    time_limit: float = 3600.0  # for one turn
    temporary: bool = False  # it works for one run, and ends at `gossip stop`
