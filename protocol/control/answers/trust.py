"""Trusted keys, and grants."""

from typing import TypedDict

from gossip.protocol.control.answers.parts import Named


class GrantView(Named):
    capability: str
    expires: float
    budget: int
    used: int
    state: str


class Hearing(TypedDict):
    hears: str  # everyone or trusted


class TrustList(Hearing):
    trusted: list[Named]
    machines: list[Named]  # every identity on these is trusted
    blocked: list[Named]
    grants: list[GrantView]


class Distrusted(Named):
    revoked: int  # grants


class RevokedGrants(Distrusted):
    trusted: bool


class AllowedPeers(TypedDict):
    worker: str  # the caller's name
    peers: list[Named]


class Permission(TypedDict):
    allowed: bool
    reason: str | None
    refusal: str | None
