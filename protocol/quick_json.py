"""JSON for what every command loads: the C half of the `json` package, called directly.

The Python half imports `re`, which takes two thirds as long as starting the interpreter.
"""

from _json import encode_basestring, make_encoder, make_scanner
lazy from collections.abc import Callable
lazy from typing import Any

_SPACE = " \t\n\r"


class _Defaults:
    """What a scanner reads of a `JSONDecoder`."""

    strict, parse_int, parse_float, parse_constant = True, int, float, float

    def __getattr__(self, hook: str) -> None:
        return None


_scan = make_scanner(_Defaults())  # type: ignore[arg-type]


def loads(document: str) -> Any:
    """Raises `ValueError` for what is not JSON."""
    try:
        value, end = _scan(document := document.strip(_SPACE), 0)
    except StopIteration:
        raise ValueError("it is not JSON") from None
    if end < len(document):
        raise ValueError("something follows the JSON")
    return value


def _refuse(value: object) -> object:
    raise TypeError(f"a {type(value).__name__} is not JSON")


def dumps(value: object, default: Callable[[object], object] = _refuse) -> str:
    """As `json.dumps` with `ensure_ascii=False`."""
    encode = make_encoder({}, default, encode_basestring, None, ": ", ", ", False, False, True)
    return "".join(encode(value, 0))
