"""Why a worker stops a turn through no fault of the work's, and how long it then rests."""

from enum import Enum

_FIRST_BACK_OFF, _LONGEST_BACK_OFF = 5.0, 900.0
_FIRST_FOR_A_PROVIDER = 30.0  # the harness has already tried again for a while
_LONGEST_REST = 32 * 86400.0  # a monthly limit


class Halt(Enum):
    USAGE_LIMIT = "usage limit"
    RATE_LIMIT = "rate limit"
    OVERLOAD = "overloaded provider"
    LOGIN = "lost login"
    PROVIDER = "unreachable or failing provider"
    STALL = "stall"
    DAILY_CAP = "daily cap"
    UNAVAILABLE = "temporary failure"  # a command's status 75, or a fault of the machine
    BUDGET = "budget"  # it has spent what this turn was allowed, and needs no rest


def rest_until(halt: Halt, given: float, streak: int, now: float) -> float:
    """The time that the provider gave, or else a back-off that doubles with each rest in a row."""
    if given > now:
        return min(given, now + _LONGEST_REST)
    first = _FIRST_BACK_OFF if halt is Halt.UNAVAILABLE else _FIRST_FOR_A_PROVIDER
    return now + min(first * 2.0 ** min(streak - 1, 16), _LONGEST_BACK_OFF)
