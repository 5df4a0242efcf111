"""The activity log."""

from typing import TypedDict


class BrainStatus(TypedDict):
    name: str
    autolog: bool
    mode: str
    harness: bool
    turns: int
