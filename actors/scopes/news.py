"""News that actors announce in a scope. It says where to look; the store has the facts."""

from attrs import frozen

from gossip.protocol.addresses import Address
from gossip.protocol.versions import Versions


@frozen
class CoreStarted:
    """The QUIC core is new: it has no connections and listens for nobody."""


@frozen
class Relink:
    """An actor has lost what it knew of the links, so they must all start again."""


@frozen
class Found:
    """A lookup or a user says that a node of this gossip may be at this address."""

    address: Address
    node: bytes | None = None


@frozen
class Progressed:
    """A member has stored or read more of an author's logs."""

    member: bytes
    author: bytes


@frozen
class Mail:
    """The member's inbox has gained events."""


@frozen
class Held:
    """Entries of this kind await judgement before the member sees them."""

    kind: str


@frozen
class Registered:
    """A register has a new value."""

    subject: str
    author: bytes


@frozen
class BlobsNamed:
    """Entries have named blobs that may not be here yet."""


@frozen
class Written:
    """A local member's batch or register is committed. A public one has no recipient."""

    recipient: bytes


@frozen
class Reachable:
    """Other nodes may be able to dial this one at this address."""

    address: Address


@frozen
class Needed:
    """A link to this node is wanted, or is still in use."""

    node: bytes


@frozen
class PresenceChanged:
    """Nodes have come online or gone offline. The mesh actor knows which."""


@frozen
class Grown:
    """Enough has been stored that a quota may have been passed."""


@frozen
class Incompatible:
    """A member's node has no version of the protocol in common with this one."""

    node: bytes
    versions: Versions


@frozen
class Rekeyed:
    """The node's keyring has new records or keys, so some members may be out."""


@frozen
class ProfilesOutdated:
    """What local members' profiles should say has changed."""


@frozen
class Widened:
    """The node's hash names more lookups or relays."""
