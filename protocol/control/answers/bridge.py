"""The two ends of an A2A bridge."""

from typing import TypedDict


class ExposedBridge(TypedDict):
    bridge: str
    ticket: str


class ConnectedBridge(TypedDict):
    bridge: str
    exposer: str
