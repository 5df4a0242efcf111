"""Telling a provider's refusal from a failure, where a harness passes on only its words."""

import re
import time

from gossip.actors.worker.harnesses.events import Failed, Limited
from gossip.protocol.work.rest import Halt

_STATUS = re.compile(r"(?:^|status\D{0,8}|\bcode\W{1,5}|error:? |HTTP )([45]\d\d)\b", re.I)
_BY_STATUS = frozendict({401: Halt.LOGIN, 402: Halt.USAGE_LIMIT, 429: Halt.RATE_LIMIT})
_USAGE_LIMIT = r"usage.?limit|spend.?limit|quota|credit balance|hit your .{0,20}limit"
_PHRASES = frozendict(
    {
        Halt.RATE_LIMIT: r"rate.?limit|too many requests|resource.exhausted",
        Halt.LOGIN: r"unauthori[sz]ed|unauthenticated|authenticat|api.?key|not logged in|/login"
        r"|auth method|(log|sign) in again",
        Halt.OVERLOAD: r"overloaded|server.?error|service unavailable|high demand|5xx",
        Halt.PROVIDER: r"ECONN|ENOTFOUND|EAI_AGAIN|ETIMEDOUT|fetch failed|(unable to|cannot)"
        r" connect|connection.?(error|refused|reset|failed)|waiting for network|disconnected"
        r"|error sending request|connection (was )?closed|socket hang up|other side closed",
    }
)
_RESET_AT = re.compile(r"resets?_?at\W{1,5}(\d{10})\b", re.I)
_RESET_IN = re.compile(
    r"(?:retry.?after|retry.?delay|retry in|resets?.(?:in(?:.seconds)?|after)|try again in)\W{1,6}"
    r"((?:\d{1,9}(?:\.\d+)? ?[a-z]* ?){1,4})",
    re.I,
)
_OWN_BACK_OFF = 40.0  # a harness waits longer than this only when its provider has told it to
_UNITS = frozendict({"ms": 0.001, "d": 86400, "h": 3600, "m": 60})


def classify(words: str, status: object = None, details: str = "") -> Limited | Failed:
    """`details` are searched too, but not shown."""
    everything = f"{words}\n{details}"
    if not isinstance(status, int):
        status = int(found[1]) if (found := _STATUS.search(everything)) else 0
    cause = _BY_STATUS.get(status) or (Halt.OVERLOAD if status >= 500 else None)
    if cause is not Halt.LOGIN and re.search(_USAGE_LIMIT, everything, re.I):
        cause = Halt.USAGE_LIMIT
    cause = cause or next((c for c, p in _PHRASES.items() if re.search(p, everything, re.I)), None)
    return Limited(cause, words, _reset(everything)) if cause else Failed(words)


def retrying(words: str, seconds: float, status: object = None) -> Limited:
    """The harness is about to try again, and so the cause is a passing one, whatever it says."""
    known = classify(words, status)
    if isinstance(known, Failed):
        halt = Halt.RATE_LIMIT if seconds > _OWN_BACK_OFF else Halt.PROVIDER
        known = Limited(halt, words)
    until = known.until or (time.time() + seconds if seconds > _OWN_BACK_OFF else None)
    return Limited(known.halt, words, until, seconds)


def _reset(words: str) -> float | None:
    if found := _RESET_AT.search(words):
        return float(found[1])
    if found := _RESET_IN.search(words):
        spans = re.findall(r"(\d+(?:\.\d+)?) ?(ms|[dhm]|)", found[1].lower())
        return time.time() + sum(float(number) * _UNITS.get(unit, 1) for number, unit in spans)
    return None
