"""Why a worker cannot work now, and until when. A rest is nobody's failure."""

from enum import Enum

from attrs import field, frozen
from attrs.validators import ge, le

_FIRST_BACK_OFF, _LONGEST_BACK_OFF = 15.0, 900.0


class Cause(Enum):
    USAGE_LIMIT = "usage limit"
    RATE_LIMIT = "rate limit"
    OVERLOAD = "overloaded provider"
    LOGIN = "lost login"
    UNREACHABLE = "unreachable provider"
    STALL = "stall"
    DAILY_CAP = "daily cap"
    UNAVAILABLE = "temporary failure"  # a command exited with status 75
    FAILING = "run of quick failures"


@frozen
class Rest:
    cause: str  # a `Cause`'s value, or one that a later version has added
    until: float = field(validator=[ge(0.0), le(1e10)])  # on the wall clock


def back_off(times: int) -> float:
    """Seconds of rest when nobody has said how long, after so many rests in a row."""
    return min(_FIRST_BACK_OFF * 2.0 ** min(times, 16), _LONGEST_BACK_OFF)
