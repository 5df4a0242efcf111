"""Where actors live: a home holds nodes, and a node holds members.

A scope is a supervisor, the addresses of its actors, and the facts that they all share.
"""

import os
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping
from enum import Enum
from functools import cached_property, partial
from pathlib import Path
from typing import Any, ClassVar, Concatenate
from weakref import WeakValueDictionary

import trio
from attrs import frozen

from gossip.actors.runtime.actor import Actor
from gossip.actors.runtime.bell import Bell
from gossip.actors.runtime.mailbox import Mailbox
from gossip.actors.runtime.supervisor import Budget, Child, Supervisor
from gossip.actors.scopes.config import Config
from gossip.actors.scopes.news import Widened
from gossip.actors.scopes.ports import Network
from gossip.actors.store.actor import Store, StoreMessage, Transact
from gossip.actors.store.blob_files import BlobFolder
from gossip.actors.store.database import Db
from gossip.actors.store.logs import Filer
from gossip.actors.store.members import GossipRow, MemberRow
from gossip.protocol.cipher import SealingKey
from gossip.protocol.errors import ShutOut
from gossip.protocol.keys.hash import GossipHash
from gossip.protocol.keys.secret import NodeCertificate
from gossip.protocol.logs.entries import Kind
from gossip.protocol.logs.log import EVERYONE, Log
from gossip.protocol.quic.endpoint import Realm
from gossip.protocol.quic.tls import Credentials
from gossip.protocol.tags import tag_of
from gossip.protocol.versions import SPOKEN, Versions


class ScopedActor[S: Scope, M](Actor[M]):
    """An actor that the tree places in every scope of one kind."""

    hears: ClassVar[tuple[type, ...]] = ()  # news, announced in its scope or above
    speaks: ClassVar[tuple[type, ...]] = ()  # link messages, delivered to it as `Heard`

    def __init__(self, scope: S) -> None:
        self.scope = scope

    @classmethod
    def wanted(cls, scope: S) -> bool:
        """Whether to start with the scope. If not, `Scope.need` starts it later."""
        return True


@frozen
class Tree:
    """All that a supervisor is made of. `cli/host/tree.py` fills it in."""

    home: tuple[type[ScopedActor[Home, Any]], ...]  # each of these is in the order of starting
    node: tuple[type[ScopedActor[Node, Any]], ...]
    lookups: tuple[type[ScopedActor[Node, Any]], ...]  # they start last, and in transient nodes too
    member: tuple[type[ScopedActor[Member, Any]], ...]
    kinds: Mapping[str, Kind]  # of entries, by name
    filers: Mapping[str, Filer]  # by a register's subject: runs as one is stored
    settings: tuple[type, ...]  # the classes that `config.toml` is read into
    handler_of: Callable[[str], Callable[..., Awaitable[object]] | None]  # an operation


class NodeKind(Enum):
    STORED = "stored"  # it has members and logs, and comes back after a restart
    INVITE = "invite"  # it lasts while an invite is being redeemed
    DIRECTORY = "directory"
    BRIDGE = "bridge"


class Scope:
    home: Home

    def __init__(
        self, name: str, parent: Scope | None, actors: Iterable[type[ScopedActor[Any, Any]]]
    ) -> None:
        self.bell: Bell = Bell(parent.bell if parent else None)
        self.supervisor = Supervisor(name, budget=Budget(must_start=parent is None))
        self.child = self.supervisor.as_child()
        self.actors: dict[type[ScopedActor[Any, Any]], Mailbox[Any]] = {}
        self._groups: dict[str, Supervisor] = {}
        self._listeners: dict[type, list[Mailbox[Any]]] = {}
        # The kinds of news that are heard below each scope, from the home down to this one.
        self._heard_below: list[set[type]] = [*(parent._heard_below if parent else ()), set()]
        for actor in actors:
            if actor.wanted(self):
                self.need(actor)

    def address[M](self, actor: type[ScopedActor[Any, M]]) -> Mailbox[M]:
        return self.actors[actor]

    def need[M](self, actor: type[ScopedActor[Any, M]]) -> Mailbox[M]:
        """The address of an actor that starts on first need."""
        if actor not in self.actors:
            mailbox = Mailbox[M](actor.name, actor.capacity, actor.overflow)
            self.actors[actor] = mailbox
            for news in actor.hears:
                self._listeners.setdefault(news, []).append(mailbox)
            for heard in self._heard_below[:-1]:
                heard.update(actor.hears)
            self.supervisor.add(Child.of(partial(actor, self), mailbox))
        return self.actors[actor]

    def group(self, name: str) -> Supervisor:
        """A supervisor for children that come and go, which starts on first need."""
        if name not in self._groups:
            self._groups[name] = Supervisor(name)
            self.supervisor.add(self._groups[name].as_child())
        return self._groups[name]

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
        tree: Tree,
        network: Network,
        clock: Callable[[], float] = time.time,
        key: bytes = b"",  # the local key, if a passphrase locks it on disk
        versions: Versions = SPOKEN,
    ) -> None:
        self.home, self.path, self.tree = self, path, tree
        self.stopping = trio.Event()
        self.network, self.clock, self.versions = network, clock, versions
        self.config = Config(path / "config.toml", tree.settings)
        self.blobs = BlobFolder(path / "blobs")
        self.nodes: dict[int, Node] = {}  # by row; only `Membership` changes this
        self.transient: dict[bytes, Node] = {}  # only `TransientNodes` changes this
        self.store = Mailbox[StoreMessage](Store.name)
        super().__init__("gossip", None, ())
        self.supervisor.add(Child.of(partial(Store, path, key), self.store))
        for actor in (actor for actor in tree.home if actor.wanted(self)):
            self.need(actor)
        self.gossips, self.clients = self.group("gossips"), self.group("clients")

    def _below(self) -> Iterable[Scope]:
        return [*self.nodes.values(), *self.transient.values()]


class Node(Scope):
    """This home's presence in one gossip."""

    kind: ClassVar = NodeKind.STORED

    def __init__(
        self,
        home: Home,
        row: GossipRow,
        actors: Iterable[type[ScopedActor[Any, Any]]] | None = None,
    ) -> None:
        self.home, self.row, self.hash, self.secret = home, row.id, row.hash, row.secret
        self.name, self.keys = row.hash.terms.name, row.keys
        self.gossip_id = row.secret.gossip_id
        issued = NodeCertificate.issue(row.secret, row.node_seed)
        self.id = issued.node
        credentials = Credentials(issued.authority, issued.certificate, issued.key)
        self.realm = Realm(row.secret.derive("token"), credentials)
        self.members: dict[bytes, Member] = {}  # by key
        everyone = *home.tree.node, *home.tree.lookups
        super().__init__(self.name, home, everyone if actors is None else actors)
        self.links = self.group("links")

    def widen(self, hash: GossipHash) -> None:
        """Look for members in more ways. Only `Membership` calls this."""
        self.hash = hash
        for lookup in self.home.tree.lookups:
            if lookup.wanted(self):
                self.need(lookup)
        self.announce(Widened())

    @cached_property
    def routes(self) -> dict[str, tuple[type, Mailbox[Any]]]:
        """For each kind of link message, by tag: its class, and who takes it."""
        return {
            tag_of(kind): (kind, mailbox)
            for actor, mailbox in self.actors.items()
            for kind in actor.speaks
        }

    def _below(self) -> Iterable[Scope]:
        return self.members.values()


class Member(Scope):
    """A local identity in one gossip."""

    def __init__(self, node: Node, row: MemberRow) -> None:
        self.home, self.node, self.row = node.home, node, row.id
        self.identity, self.joined = row.identity, row.joined
        self.name, self.key = row.identity.name, row.identity.key
        # Oldest first. Only `Retention` changes them.
        self.sealing_keys = [SealingKey(secret, os.urandom) for secret in row.sealing]
        # Each wait on a task has its own bell, so that one change does not wake them all.
        self.task_bells = WeakValueDictionary[str, Bell]()
        super().__init__(self.name, node, node.home.tree.member)

    def log(self, recipient: bytes = EVERYONE, subject: str = "") -> Log:
        return Log(self.node.gossip_id, self.key, self.node.id, recipient, subject)

    @property
    def why_out(self) -> str:
        """Why a removal keeps this member out of its gossip. Empty if none does."""
        keys, gossip = self.node.keys, self.node.name
        if keys.is_expelled:
            return (
                f"an owner has expelled this machine from {gossip}, for good; "
                "only a new GOSSIP_HOME can be invited to it"
            )
        if self.key in keys.ownership.banned:
            return (
                f"{self.name}'s key was on a machine that is expelled from {gossip}; "
                "join it under another name, with --as"
            )
        if keys.is_out:
            return (
                f"{gossip} has changed its key, so its hash and older invites let no new machine "
                "in; ask an owner to run `gossip invite`"
            )
        return ""

    def check_is_in(self) -> None:
        if why := self.why_out:
            raise ShutOut(why)
