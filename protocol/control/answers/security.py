"""The supervisor's part of a security audit."""

from typing import NotRequired, TypedDict


class FindingView(TypedDict):
    level: str
    check: str
    what: str
    remedy: str


class Audit(TypedDict):
    safe_mode: bool
    findings: list[FindingView]


class SafeMode(TypedDict):
    safe_mode: bool
    changes: NotRequired[list[str]]
