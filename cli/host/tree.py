"""Every actor of a supervisor, in the order of starting, and every handler.

An actor may ask those before it, and they stop after it. Some are not listed, because they start
on first need: `Orchestrator`, `WorkerFeed`, `SharedInsights`, `Mainline`, `Multicast`, `Watcher`.
"""

from gossip.actors.confinement.widening import Widening
from gossip.actors.contacts.contacts import Contacts
from gossip.actors.contacts.handshake import ContactArrivals, ContactHandshake
from gossip.actors.control.handlers import Handlers
from gossip.actors.control.server import ControlServer
from gossip.actors.depots.forwarder import DepotForwarder
from gossip.actors.depots.server import Depot, DepotSettings
from gossip.actors.edits.edits import Edits, GuardSettings
from gossip.actors.edits.sharing import EditSharing
from gossip.actors.knowledge.brain import Brain
from gossip.actors.logs.blobs import Blobs
from gossip.actors.logs.direct_links import DirectLinks
from gossip.actors.logs.membership import Membership
from gossip.actors.logs.receipts import Receipts
from gossip.actors.logs.retention import Retention
from gossip.actors.logs.topic import Topic
from gossip.actors.mail.inbox import Inbox
from gossip.actors.mail.refusal_notices import TURNED_AWAY, RefusalNotices, file_notice
from gossip.actors.network.compatibility import Compatibility
from gossip.actors.network.keys import Keys
from gossip.actors.network.mesh import Mesh
from gossip.actors.network.quic.core import Core
from gossip.actors.orchestrator.resume_work import ResumeWork
from gossip.actors.orchestrator.workers import Spawning
from gossip.actors.scopes.config import Settings
from gossip.actors.scopes.retention_settings import Limits
from gossip.actors.scopes.scopes import Tree
from gossip.actors.scopes.transient import TransientNodes
from gossip.actors.sessions.sessions import Sessions
from gossip.actors.sessions.waker import MailWatcher, Waker
from gossip.actors.shared.board import BoardWriter
from gossip.actors.shared.claims import Claims
from gossip.actors.shared.documents import Documents
from gossip.actors.store.receipts import file_receipts
from gossip.actors.store.roster import file_profile
from gossip.actors.tasks.tasks import Tasks
from gossip.actors.tasks.worker_feed import WorkSettings
from gossip.actors.waiting.notifier import NotifySettings
from gossip.actors.waiting.prompts import Prompts
from gossip.actors.waiting.waiting import Waiting
from gossip.lookups.dht.lookup import DhtLookup
from gossip.lookups.dht.node import DhtSettings
from gossip.lookups.directory.advertiser import Advertiser
from gossip.lookups.loopback import Loopback
from gossip.lookups.mdns.lookup import Mdns
from gossip.lookups.relay.lookup import Relays, RelaySettings
from gossip.lookups.relay.moves import RELAYS, file_move
from gossip.protocol.control.wakes import WakeSettings
from gossip.protocol.logs.entries import PROFILE, RECEIPTS, Kind
from gossip.protocol.shared.board import KIND as POST
from gossip.protocol.work.tasks import KIND as TASK
lazy from gossip.actors.operations import (
    blobs,
    board,
    brain,
    chat,
    contacts,
    documents,
    edits,
    history,
    identities,
    inbox,
    insights,
    invites,
    joining,
    owners,
    peers,
    runs,
    security,
    signing,
    status,
    tasks,
    trust,
    waiting,
    wakes,
    watch,
    work,
)
lazy from gossip.actors.operations.a2a import handlers as a2a
lazy from gossip.lookups.operations import bridge, diagnosis, discovery, relays, topics

_KINDS = (
    chat.BROADCAST,
    chat.MSG,
    Kind(POST, direct=False),
    Kind(TASK, direct=True, held=True),
)

# The most used come first, so that a supervisor starts without the code of runs or of A2A.
HANDLERS = Handlers(
    lambda: (chat, inbox, joining, peers),
    lambda: (edits, status, tasks, wakes),
    lambda: (blobs, board, documents, history, identities, invites, owners, trust, waiting, work),
    lambda: (runs, watch),
    lambda: (a2a, brain, contacts, insights, security, signing),
    lambda: (bridge, diagnosis, discovery, relays, topics),
)

TREE = Tree(
    home=(
        Core,
        Retention,
        Brain,
        Membership,
        TransientNodes,
        ControlServer,
        Sessions,
        Waker,
        Edits,
        EditSharing,
        Prompts,
        Waiting,
        Contacts,
    ),
    node=(
        Keys,
        Topic,
        Blobs,
        Receipts,
        DirectLinks,
        Compatibility,
        Documents,
        Claims,
        ContactHandshake,
        ContactArrivals,
        Depot,
        DepotForwarder,
        Mesh,  # after those that speak on its links
        Advertiser,
    ),
    lookups=(DhtLookup, Loopback, Mdns, Relays),
    member=(Inbox, BoardWriter, ResumeWork, Tasks, RefusalNotices, MailWatcher),
    kinds={kind.name: kind for kind in _KINDS},
    filers={
        PROFILE: file_profile,
        RECEIPTS: file_receipts,
        TURNED_AWAY: file_notice,
        RELAYS: file_move,
    },
    settings=(
        Settings,
        Limits,
        Spawning,
        WorkSettings,
        Widening,
        DepotSettings,
        WakeSettings,
        GuardSettings,
        NotifySettings,
        DhtSettings,
        RelaySettings,
    ),
    handler_of=HANDLERS.find,
)
