"""Topics, directories and relays, and what the lookups have tried."""

lazy from collections.abc import Sequence
lazy from typing import Literal

from gossip.protocol.control.operation import Operation
from gossip.protocol.control.operations.joining import GossipTerms
lazy from gossip.protocol.control.answers.joining import Joined
lazy from gossip.protocol.control.answers.lookups import (
    AllPaths,
    AllReports,
    Discovered,
    RelayChecks,
    RelayList,
    Reports,
)


class Discover(Operation["Discovered"], op="discover", repeatable=True):
    """What `terms.directory` lists. If that is nothing, it goes on looking until `wait`."""

    terms: GossipTerms
    kind: Literal["gossip", "bridge"] = "gossip"
    wait: float = 0


class JoinTopic(Operation["Joined"], op="topic"):
    """Enter the public gossip of everyone who gives the same string."""

    string: str


class ListPaths(Operation["AllPaths"], op="lookups.paths", repeatable=True):
    """For each gossip, how many peers are on each kind of path. It sends nothing."""


class TryLookups(Operation["Reports"], op="lookups.trial", repeatable=True):
    """Run mDNS and the DHT for a few seconds, under a name that nobody else has."""


class ExplainLookups(Operation["AllReports"], op="lookups", repeatable=True):
    """What each lookup has tried, for the gossip with this hash or else for every one."""

    hash: str = ""


class ListRelays(Operation["RelayList"], op="relay.list", repeatable=True):
    """The gossip's relays, and how each is doing."""


class MoveRelays(Operation["RelayList"], op="relay.move"):
    """Move the gossip to other relays."""

    urls: Sequence[str]


class CheckRelays(Operation["RelayChecks"], op="relay.check", repeatable=True):
    """Join an empty room at each relay that this home has configured or uses."""
