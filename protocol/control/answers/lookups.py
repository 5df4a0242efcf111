"""What the lookups have tried and found."""

from typing import TypedDict

from gossip.protocol.control.answers.parts import From


class LookupReport(TypedDict):
    lookup: str
    tried: str
    advice: str
    working: bool


class Reports(TypedDict):
    lookups: list[LookupReport]


class GossipReports(Reports):
    name: str


class AllReports(TypedDict):
    gossips: list[GossipReports]


class GossipPaths(GossipReports):
    paths: dict[str, int]  # peers, by how they are reached
    incompatible: list[str]


class AllPaths(TypedDict):
    gossips: list[GossipPaths]


class ListingView(TypedDict):
    kind: str
    name: str
    ticket: str
    peers: int
    password: bool


class Discovered(Reports):
    listings: list[ListingView]


class RelayView(TypedDict):
    url: str
    connected: bool
    nodes: int  # others of this gossip that are there
    detail: str


class ProposedMove(From):
    fingerprint: str
    urls: list[str]


class RelayList(TypedDict):
    gossip: str
    relays: list[RelayView]
    proposed: list[ProposedMove]


class CheckView(TypedDict):
    name: str
    ok: bool
    detail: str
    fix: str


class RelayChecks(TypedDict):
    checks: list[CheckView]
