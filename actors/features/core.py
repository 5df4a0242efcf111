"""The actors that everything else stands on."""

from gossip.actors.blobs import Blobs
from gossip.actors.compatibility import Compatibility
from gossip.actors.config import Settings
from gossip.actors.errands import Errands
from gossip.actors.inbox import Inbox
from gossip.actors.limits import Limits
from gossip.actors.quic.core import Core
from gossip.actors.receipts import Receipts
from gossip.actors.retention import Retention
from gossip.actors.scopes import Feature
from gossip.actors.store.receipts import file_receipts
from gossip.actors.store.roster import file_profile
from gossip.actors.topic import Topic
from gossip.protocol.entries import PROFILE, RECEIPTS

FEATURE = Feature(
    home=(Core, Retention),
    node=(Topic, Blobs, Receipts, Errands, Compatibility),
    member=(Inbox,),
    registers={PROFILE: file_profile, RECEIPTS: file_receipts},
    settings=(Settings, Limits),
    stage=0,
)
