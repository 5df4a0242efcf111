"""What a detector finds."""

import re
from collections.abc import Iterator
from typing import NamedTuple

MARK = "[redacted-"
KEY, TOKEN, PASSWORD, EMAIL, PHONE, CARD = "key", "token", "password", "email", "phone", "card"


class Span(NamedTuple):
    start: int
    end: int
    kind: str


def matches(pattern: re.Pattern[str], text: str, kind: str) -> Iterator[Span]:
    return (Span(*match.span(), kind) for match in pattern.finditer(text))
