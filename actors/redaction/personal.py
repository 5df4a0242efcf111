"""Email addresses, phone numbers and card numbers."""

import re
from collections.abc import Iterator

from phonenumbers import Leniency, PhoneNumberMatcher

from gossip.actors.redaction.spans import CARD, EMAIL, PHONE, Span, matches

_EMAIL = re.compile(
    r"(?<![\w.%+-])(?!git@)[\w.%+-]{1,64}(?:'[\w.]{1,40})?@(?!\dx\.)(?:[\w-]{1,63}\.){1,8}"
    r"[^\W\d_]{2,24}(?![\w-])"
)
_START, _END = r"(?<![\w.+/-])", r"(?![\w]|[.-]\d)"
_INTERNATIONAL = re.compile(rf"{_START}\+\d[\d ().\xa0-]{{6,22}}\d")
_AMERICAN = re.compile(
    rf"{_START}(?:1[ -])?(?:\(\d{{3}}\) ?\d{{3}}[ .-]|\d{{3}}([.-])\d{{3}}\1)\d{{4}}{_END}"
)
_NATIONAL = re.compile(rf"{_START}0\d{{1,4}}([ -])\d{{2,8}}(?:\1\d{{2,6}}){{0,3}}{_END}")
_TRUNK_ZERO = ("GB", "DE", "FR", "IN", "JP", "AU")
_ANNOUNCED = re.compile(
    r"(?i)(?:phone|\btel|mobile|\bcell|\bfax|whatsapp|\b(?:call|text|reach) (?:me|us|him|her|them))"
    r"(?:[ _]?(?:number|no))?\W{0,5}(?:(?:is|at|on) )?(\(?\d(?:[ ().-]{0,2}\d){6,14})(?!\w)"
)
_CARD = re.compile(
    r"(?<![\w.-])(?=(\d{13,19}|\d{4}([ -])\d{6}\2\d{4,5}|\d{4}([ -])\d{4}\3\d{4}\3\d{4})"
    r"(?!-?\w))"
)
# The networks' prefixes and lengths. No timestamp of this era has both.
_NETWORKS = re.compile(
    r"4\d{12}(?:\d{3}){0,2}|(?:5[1-5]|2[2-7])\d{14}|3[47]\d{13}|3[0689]\d{12}|(?:35|6\d)\d{14,17}"
)


def find(text: str) -> Iterator[Span]:
    yield from matches(_EMAIL, text, EMAIL)
    yield from matches(_AMERICAN, text, PHONE)
    yield from (Span(*match.span(1), PHONE) for match in _ANNOUNCED.finditer(text))
    for match in _INTERNATIONAL.finditer(text):
        for number in PhoneNumberMatcher(match[0], None, Leniency.POSSIBLE):
            yield Span(match.start() + number.start, match.start() + number.end, PHONE)
    for match in _NATIONAL.finditer(text):
        if sum(map(str.isdigit, match[0])) >= 10 and _is_in_a_plan(match[0]):
            yield Span(*match.span(), PHONE)
    for match in _CARD.finditer(text):
        digits = re.sub(r"\D", "", match[1])
        if _NETWORKS.fullmatch(digits) and _passes_luhn(digits):
            yield Span(*match.span(1), CARD)


def _is_in_a_plan(number: str) -> bool:
    return any(PhoneNumberMatcher(number, region).has_next() for region in _TRUNK_ZERO)


def _passes_luhn(digits: str) -> bool:
    doubled = (int(digit) * (1 + at % 2) for at, digit in enumerate(reversed(digits)))
    return sum(sum(divmod(value, 10)) for value in doubled) % 10 == 0
