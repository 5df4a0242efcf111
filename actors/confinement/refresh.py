"""Telling a harness's refresh of its login from a worker's replacement of it.

Both write the same file, and only the provider knows whose a token is. So this goes by what every
real refresh has in common: it comes when the old token runs out, and is for the same account.
"""

import base64
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

_RENEWED = re.compile(r"(?i)access|refresh|(access|refresh|id)_?token|.*expir.*|last_refresh")
_EXPIRY = re.compile(r"(?i)expires(_?at)?|expiry_date")
_PLAIN = re.compile(r"[\w.~+/=:;,@-]+")
_EARLY = 15 * 60  # seconds; harnesses refresh about five minutes ahead
_AGED = 7 * 86400  # Codex also refreshes a login that is eight days old
_MILLISECONDS_FROM = 1e11


def with_new_tokens(before: Any, after: object, key: str = "") -> Any:
    """Only tokens and times are taken, since some harnesses run commands that a login names."""
    if isinstance(before, dict) and isinstance(after, dict):
        return {name: with_new_tokens(it, after.get(name), name) for name, it in before.items()}
    is_alike = {type(before), type(after)} in ({str}, {int}, {float}, {int, float})
    return (
        after if is_alike and _RENEWED.fullmatch(key) and _PLAIN.fullmatch(str(after)) else before
    )


def is_refresh(before: object, after: object, now: float) -> bool:
    """`after` is from `with_new_tokens`. A login that does not say when it ends is always due."""
    pairs = zip(_fields(before), _fields(after), strict=True)
    is_same_account = all(_account(old) in (None, _account(new)) for (_, old), (_, new) in pairs)
    return is_same_account and min(_due_times(before), default=now) <= now


def _fields(value: object, name: str = "") -> Iterator[tuple[str, object]]:
    if isinstance(value, dict):
        for inner in value:
            yield from _fields(value[inner], inner)
    else:
        yield name, value


def _due_times(login: object) -> Iterator[float]:
    for name, value in _fields(login):
        if _EXPIRY.fullmatch(name) and isinstance(value, int | float):
            yield (value / 1000 if value > _MILLISECONDS_FROM else value) - _EARLY
        elif name.startswith("access") and isinstance(end := _claims(value).get("exp"), int):
            yield end - _EARLY
        elif name == "last_refresh" and isinstance(value, str):
            yield datetime.fromisoformat(value).timestamp() + _AGED


def _account(token: object) -> tuple[object, object] | None:
    claims = _claims(token)
    return (claims.get("iss"), claims["sub"]) if "sub" in claims else None


def _claims(token: object) -> dict[str, Any]:
    """A JSON Web Token's, unverified. Any other token has none."""
    with suppress(ValueError):
        _, claims, _ = str(token).split(".")
        if isinstance(found := json.loads(base64.urlsafe_b64decode(f"{claims}==")), dict):
            return found
    return {}
