"""Entering and leaving a gossip."""

from typing import TypedDict

from gossip.protocol.control.answers.parts import Named, Noted


class Membership(TypedDict):
    hash: str
    name: str
    me: Named


class Joined(Membership, Noted):
    peers: list[str]
    lookups: list[str]
    password: bool
    invite_only: bool
    open: bool


class Left(Membership):
    lingers: bool  # the node stays on, to deliver mail that it has accepted
    why_out: str  # if its hash would not let the member in again
