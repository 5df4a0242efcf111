"""Relays: the lookup that uses them, and the server that `gossip relay serve` runs.

Whatever needs a WebSocket is imported only once a gossip has a relay.
"""

from gossip.actors.scopes import Feature
from gossip.lookups.relay import operations
from gossip.lookups.relay.lookup import Relays, RelaySettings
from gossip.lookups.relay.moves import RELAYS, file_move

FEATURE = Feature(
    operations={
        "relay.list": operations.listing,
        "relay.move": operations.move,
        "relay.check": operations.check,
    },
    node=(Relays,),
    registers={RELAYS: file_move},
    settings=(RelaySettings,),
    stage=3,
)
