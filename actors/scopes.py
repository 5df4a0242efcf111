"""Where actors live: a home holds nodes, and a node holds members.

A scope is a supervisor, the addresses of its actors, and the facts that they all share.
"""

import os
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import Any, ClassVar, Concatenate
from weakref import WeakValueDictionary

import trio
from attrs import field, frozen

from gossip.actors.blob_folder import BlobFolder
from gossip.actors.config import Config
from gossip.actors.quic.udp import Network, Udp
from gossip.actors.runtime.actor import Actor
from gossip.actors.runtime.bell import Bell
from gossip.actors.runtime.mailbox import Mailbox
from gossip.actors.runtime.supervisor import Budget, Child, Supervisor
from gossip.actors.store.actor import Store, Transact
from gossip.actors.store.database import Db
from gossip.actors.store.logs import Filer
from gossip.actors.store.members import GossipRow, MemberRow
from gossip.protocol.cipher import SealingKey
from gossip.protocol.entries import Kind
from gossip.protocol.log import EVERYONE, Log
from gossip.protocol.quic.endpoint import Realm
from gossip.protocol.quic.tls import Credentials
from gossip.protocol.secret import NodeCertificate
from gossip.protocol.tags import tag_of
from gossip.protocol.versions import SPOKEN, Versions
lazy from gossip.actors.doorway import Visitor


class Resident[S: Scope, M](Actor[M]):
    """An actor that a feature places in every scope of one kind."""

    hears: ClassVar[tuple[type, ...]] = ()  # news, announced in its scope or above
    speaks: ClassVar[tuple[type, ...]] = ()  # link messages, delivered to it as `Heard`

    def __init__(self, scope: S) -> None:
        self.scope = scope

    @classmethod
    def wanted(cls, scope: S) -> bool:
        """Whether to start with the scope. If not, `Scope.need` starts it later."""
        return True


@frozen
class Feature:
    """All that one feature adds to a supervisor. Actors start in the order given."""

    operations: Mapping[str, Callable[..., Awaitable[Any]]] = field(factory=dict)
    home: tuple[type[Resident[Home, Any]], ...] = ()
    node: tuple[type[Resident[Node, Any]], ...] = ()
    member: tuple[type[Resident[Member, Any]], ...] = ()
    kinds: tuple[Kind, ...] = ()
    registers: Mapping[str, Filer] = field(factory=dict)  # by subject: runs as one is stored
    settings: tuple[type, ...] = ()
    stage: int = 1  # the core is 0; what lets clients and peers in is 2; lookups are 3


class Scope:
    home: Home

    def __init__(
        self, name: str, parent: Scope | None, residents: Iterable[type[Resident[Any, Any]]]
    ) -> None:
        self.bell: Bell = Bell(parent.bell if parent else None)
        self.supervisor = Supervisor(name, budget=Budget(must_start=parent is None))
        self.child = self.supervisor.as_child()
        self.residents: dict[type[Resident[Any, Any]], Mailbox[Any]] = {}
        self._listeners: dict[type, list[Mailbox[Any]]] = {}
        # The kinds of news that are heard below each scope, from the home down to this one.
        self._heard_below: list[set[type]] = [*(parent._heard_below if parent else ()), set()]
        for resident in residents:
            if resident.wanted(self):
                self.need(resident)

    def address[M](self, resident: type[Resident[Any, M]]) -> Mailbox[M]:
        return self.residents[resident]

    def need[M](self, resident: type[Resident[Any, M]]) -> Mailbox[M]:
        """The address of an actor that starts on first need."""
        if resident not in self.residents:
            mailbox = Mailbox[M](resident.name, resident.capacity, resident.overflow)
            self.residents[resident] = mailbox
            for news in resident.hears:
                self._listeners.setdefault(news, []).append(mailbox)
            for heard in self._heard_below[:-1]:
                heard.update(resident.hears)
            self.supervisor.add(Child.of(partial(resident, self), mailbox))
        return self.residents[resident]

    def announce(self, news: object) -> None:
        """Nudge every actor that hears this kind of news, here and below."""
        for mailbox in self._listeners.get(type(news), ()):
            mailbox.nudge(news)
        if type(news) in self._heard_below[-1]:
            for scope in self._below():
                scope.announce(news)

    async def transact[**P, R](
        self, job: Callable[Concatenate[Db, P], R], *args: P.args, **kwargs: P.kwargs
    ) -> R:
        """Run `job(db, …)` in the store. It happens whole or not at all."""
        return await self.home.store.ask(Transact(lambda db: job(db, *args, **kwargs)))

    def _below(self) -> Iterable[Scope]:
        return ()


class Home(Scope):
    """One supervisor process, or in tests one of many in a process."""

    def __init__(
        self,
        path: Path,
        features: list[Feature],
        network: Network = Udp.bind,
        clock: Callable[[], float] = time.time,
        key: bytes = b"",  # the local key, if a passphrase locks it on disk
        versions: Versions = SPOKEN,
    ) -> None:
        features = sorted(features, key=lambda feature: feature.stage)
        self.home, self.path, self.features = self, path, features
        self.operations = {op: run for f in features for op, run in f.operations.items()}
        self.stopping = trio.Event()
        self.network, self.clock, self.versions = network, clock, versions
        self.config = Config(path / "config.toml", [s for f in features for s in f.settings])
        self.kinds = {kind.name: kind for feature in features for kind in feature.kinds}
        self.filers = {s: filer for feature in features for s, filer in feature.registers.items()}
        self.blobs = BlobFolder(path / "blobs")
        self.nodes: dict[int, Node] = {}
        self.directories: dict[bytes, Node] = {}  # nodes with no members, which are not stored
        self.store = Mailbox[Any](Store.name)
        self.gossips = Supervisor("gossips")
        self.clients = Supervisor("clients")
        super().__init__("gossip", None, ())
        self.supervisor.add(Child.of(partial(Store, path, key), self.store))
        for resident in (r for feature in features for r in feature.home if r.wanted(self)):
            self.need(resident)
        self.supervisor.add(self.gossips.as_child())
        self.supervisor.add(self.clients.as_child())

    def _below(self) -> Iterable[Scope]:
        return [*self.nodes.values(), *self.directories.values()]


class Node(Scope):
    """This home's presence in one gossip."""

    def __init__(
        self,
        home: Home,
        row: GossipRow,
        residents: Iterable[type[Resident[Any, Any]]] | None = None,
    ) -> None:
        self.home, self.row, self.hash, self.secret = home, row.id, row.hash, row.secret
        self.name = row.hash.terms.name
        self.gossip_id = row.secret.gossip_id
        issued = NodeCertificate.issue(row.secret, row.node_seed)
        self.id = issued.node
        credentials = Credentials(issued.authority, issued.certificate, issued.key)
        self.realm = Realm(row.secret.derive("token"), credentials)
        self.members: dict[bytes, Member] = {}  # by key
        self.visitor: Visitor | None = None  # set if this node exists only to redeem an invite
        self.links = Supervisor("links")
        everyone = (r for feature in home.features for r in feature.node)
        super().__init__(self.name, home, everyone if residents is None else residents)
        self.supervisor.add(self.links.as_child())

    @cached_property
    def routes(self) -> dict[str, tuple[type, Mailbox[Any]]]:
        """For each kind of link message, by tag: its class, and who takes it."""
        return {
            tag_of(kind): (kind, mailbox)
            for resident, mailbox in self.residents.items()
            for kind in resident.speaks
        }

    def _below(self) -> Iterable[Scope]:
        return self.members.values()


class Member(Scope):
    """A local identity in one gossip."""

    def __init__(self, node: Node, row: MemberRow) -> None:
        self.home, self.node, self.row = node.home, node, row.id
        self.identity, self.joined = row.identity, row.joined
        self.name, self.key = row.identity.name, row.identity.key
        self.sealing_keys = [
            SealingKey(secret, os.urandom) for secret in row.sealing
        ]  # oldest first
        # Each wait on a task has its own bell, so that one change does not wake them all.
        self.task_bells = WeakValueDictionary[str, Bell]()
        residents = (r for feature in node.home.features for r in feature.member)
        super().__init__(self.name, node, residents)

    def log(self, recipient: bytes = EVERYONE, subject: str = "") -> Log:
        return Log(self.node.gossip_id, self.key, self.node.id, recipient, subject)
