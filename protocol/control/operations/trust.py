"""Trust, grants, and the check that workers make."""

from collections.abc import Sequence

from gossip.protocol.control.operation import Operation
lazy from gossip.protocol.control.answers.parts import Named
lazy from gossip.protocol.control.answers.trust import (
    AllowedPeers,
    Distrusted,
    GrantView,
    Hearing,
    Permission,
    RevokedGrants,
    TrustList,
)
lazy from gossip.protocol.keys.trust import Capability

# Before a peer, this means its whole machine. Before a machine's fingerprint, it is what is stored.
MACHINE = "machine:"


class TrustKey(Operation["Named"], op="trust.add"):
    """Trust has no end and no budget."""

    peer: str
    name: str | None = None
    machine: bool = False


class DistrustKey(Operation["Distrusted"], op="trust.remove"):
    """Grants go too: nobody who withdraws trust means to leave a worker open to that key."""

    peer: str
    machine: bool = False


class ListTrust(Operation["TrustList"], op="trust.list", repeatable=True):
    """The keys that the caller trusts or blocks, and its grants."""


class SetHearing(Operation["Hearing"], op="trust.hear"):
    """Choose whether the caller hears only from keys that it trusts."""

    only_trusted: bool


class AddGrant(Operation["GrantView"], op="grant.add"):
    """Let a key do one thing, for a time and within a budget."""

    peer: str
    capability: Capability
    ttl: float
    budget: int


class RevokeGrants(Operation["RevokedGrants"], op="grant.revoke"):
    """End a key's grants of one capability, or of all."""

    peer: str
    capability: Capability | None = None


class AllowPeers(Operation["AllowedPeers"], op="trust.allow", repeatable=True):
    """A worker starts. Its `--allow` is pinned to keys, which may open tasks until it is gone."""

    peers: Sequence[str]
    label: str = ""
    write: bool = False


class CheckPermission(Operation["Permission"], op="trust.check", repeatable=True):
    """Whether a worker may run for a fingerprint. `use` names the run, which is charged once."""

    peer: str
    capability: Capability
    use: str
    allow: Sequence[str] = ()
    write: bool = False


class PinPeer(Operation["Named"], op="trust.pin", repeatable=True):
    """The key that a label means now, for a file that will be read later."""

    peer: str
