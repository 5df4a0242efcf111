"""The documents actor: keeps `state` and `meta` in step with the neighbours, apart from logs."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import get_args

import trio
from attrs import frozen

from gossip.actors.network.link import Heard, Link, LinkDown, LinkUp
from gossip.actors.runtime.mailbox import Request
from gossip.actors.scopes.news import Rekeyed, Relink
from gossip.actors.scopes.scopes import Member, Node, ScopedActor
from gossip.actors.store import documents as records
from gossip.actors.store import trust
from gossip.actors.store.database import Db
from gossip.protocol.errors import Malformed, Refusal, StoreFailed
from gossip.protocol.keys.trust import Standing
from gossip.protocol.logs.exchange import NodeId
from gossip.protocol.shared import claims, document, document_sync
from gossip.protocol.shared.document import Changes, Json, Write
from gossip.protocol.shared.document_sync import DocumentWrites
from gossip.protocol.shared.patches import dump

logger = logging.getLogger(__name__)

_MAX_REPLACED = 20
_MAX_TOLD = 8000  # bytes of a change that its event carries


@frozen(eq=False)
class Merge(Request[None]):
    """Answered once it is committed."""

    member: Member
    name: str
    patch: Json


@frozen(eq=False)
class Claim(Request[bytes]):
    """Answered with the item's keeper. If that is this node, the claim has been granted."""

    member: Member  # who signs the write
    keys: tuple[str, ...]
    owner: str


@frozen(eq=False)
class Read(Request[Json]):
    name: str


@frozen(eq=False)
class CaughtUp(Request[bool]):
    """Whether we have had all that some neighbour had when it linked, or have no neighbour."""


@frozen(eq=False)
class Export(Request[list[bytes]]):
    """Every write as it was signed, in clock order."""


@frozen(eq=False)
class Import(Request[None]):
    """Another node's export, which came by no link. Answered once it is committed."""

    writes: list[bytes]


@frozen
class Merged:
    """News: a local member has changed a document."""


type _Message = (
    Merge
    | Claim
    | Read
    | CaughtUp
    | Export
    | Import
    | Heard[document_sync.Message]
    | LinkUp
    | LinkDown
    | Rekeyed
)


class Documents(ScopedActor[Node, _Message]):
    name = "documents"
    hears = (LinkUp, LinkDown, Rekeyed)
    speaks = get_args(document_sync.Message)

    @classmethod
    def wanted(cls, scope: Node) -> bool:
        return not scope.hash.terms.lobby  # anybody with a contact invite can link to one

    async def start(self) -> None:
        node = self.scope
        stored = await node.transact(records.load, node.row)
        if void := self._void(stored):  # the neighbours bring back whatever these had masked
            with suppress(StoreFailed):
                await node.transact(records.save, node.row, Changes(removed=void))
        kept = [write for write in stored if write.id not in void]
        self._documents = document.Documents(node.gossip_id, node.id, kept)
        self._sync = document_sync.Sync(self._documents, node.keys)
        self._links: dict[NodeId, Link] = {}
        node.announce(Relink())

    async def handle(self, message: _Message) -> None:
        match message:
            case Merge(member, name, patch):
                await self._merge(member, name, patch)
                message.reply.give(None)
            case Claim(member, keys, owner):
                if (keeper := claims.keeper(self._documents, keys)) == self.scope.id:
                    await self._merge(
                        member, "state", claims.patch_for(self._documents, keys, owner)
                    )
                message.reply.give(keeper)
            case Export():
                writes = sorted(self._documents.writes.values(), key=lambda write: write.clock)
                message.reply.give([write.signed for write in writes])
            case Rekeyed() if self._void(self._documents.writes.values()):
                await self.start()
            case Import(signed):
                await self._load_blocked()
                now, wall = trio.current_time(), self.scope.home.clock()
                with suppress(Malformed):  # what came before the bad write is sound
                    self._sync.handle_writes(b"", signed, now, wall)
                await self._commit(catching_up=True)
                self.scope.bell.ring()
                message.reply.give(None)
            case Read(name):
                message.reply.give(self._documents.value(name))
            case CaughtUp():
                message.reply.give(len(self._sync.awaited) < max(len(self._links), 1))
            case Heard(link, heard) if self._links.get(link.node) is link:
                await self._hear(link, heard)
            case LinkUp(link):
                self._links[link.node] = link
                self._sync.handle_up(link.node)
                await self._commit()
            case LinkDown(link) if self._links.get(link.node) is link:
                del self._links[link.node]
                self._sync.handle_down(link.node)
                self.scope.bell.ring()

    def deadline(self) -> float:
        return self._sync.poll_deadline()

    async def on_deadline(self) -> None:
        self._sync.handle_timer()
        await self._commit()

    def _void(self, writes: Collection[Write]) -> set[bytes]:
        """Those of machines that are out, which the owner had not seen when it put them out."""
        keys = self.scope.keys
        if keys.is_out:
            return set()
        ours = (
            self.scope.members.keys() - keys.ownership.banned
        )  # their profiles may be a step behind
        late = (write for write in writes if not keys.admits_write(write.author, write.id))
        return {write.id for write in late if write.author not in ours}

    async def _load_blocked(self) -> None:
        """A node has one copy of the documents, so any member's block holds for them all."""
        readers = list(self.scope.members)
        self._sync.blocked = await self.scope.transact(
            lambda db: {
                known.fingerprint
                for reader in readers
                for known in trust.with_standing(db, reader, Standing.BLOCKED)
            }
        )

    async def _check_writer(self, member: Member) -> None:
        member.check_is_in()
        await self._load_blocked()
        if member.identity.fingerprint in self._sync.blocked:
            raise Refusal(
                f"another identity here has blocked {member.name}, and this machine has one copy "
                "of the documents; it can run `gossip contact unblock`"
            )

    async def _merge(self, member: Member, name: str, patch: Json) -> None:
        await self._check_writer(member)
        self._documents.merge(member.identity, name, patch, self.scope.home.clock())
        await self._commit()
        self.scope.announce(Merged())

    async def _hear(self, link: Link, message: document_sync.Message) -> None:
        if isinstance(message, DocumentWrites):
            await self._load_blocked()
        now, wall = trio.current_time(), self.scope.home.clock()
        try:
            self._sync.handle_message(link.node, message, now, wall)
        except Malformed as error:
            logger.warning("%s: %s", link.mailbox.name, error)
            link.close(str(error))
        with suppress(StoreFailed):  # the next link brings it again
            await self._commit(isinstance(message, DocumentWrites) and message.is_answer)
        self.scope.bell.ring()

    async def _commit(self, catching_up: bool = False) -> None:
        """Store what has changed, and only then pass it on."""
        node, changes = self.scope, self._documents.poll_changes()
        notices, now = list(self._notices(changes, catching_up)), node.home.clock()

        def job(db: Db) -> None:
            records.save(db, node.row, changes)
            for author, text, readers in notices:
                rows = [member.row for member in readers if trust.hears(db, member.key, author)]
                for member in (member for member in readers if member.row in rows):
                    if lost := _replaced(changes, author, member.key):
                        records.notify(
                            db, node.row, author, text, now, [member.row], member.key, lost
                        )
                        rows.remove(member.row)
                records.notify(db, node.row, author, text, now, rows)

        if changes.added:
            try:
                await node.transact(job)
            except StoreFailed:
                await self.start()  # forget what the disk did not take
                raise
        for neighbour, message in self._sync.poll_sends(changes):
            self._links[neighbour].send(message)
        for member in {member for *_, readers in notices for member in readers}:
            member.bell.ring()

    def _notices(
        self, changes: Changes, catching_up: bool
    ) -> Iterator[tuple[bytes, str, list[Member]]]:
        """For each author and reader, the change as one patch. A newcomer is told of no past."""
        by_author: dict[bytes, list[Write]] = defaultdict(list)
        for write in changes.added.values():
            if write.path or changes.swept_values:
                by_author[write.author].append(write)
        for author, writes in by_author.items():
            latest = max(write.time for write in writes) + 1
            readers = [
                member
                for member in self.scope.members.values()
                if member.key != author and not (catching_up and latest < member.joined * 1000)
            ]
            if readers:
                yield author, _told(writes), readers


def _replaced(changes: Changes, author: bytes, loser: bytes) -> list[str]:
    """Where one key's writes have taken the place of another's."""
    gone = [old for old, new in changes.replaced if (old.author, new.author) == (loser, author)]
    return ["/".join(filter(None, write.path))[:200] for write in gone[:_MAX_REPLACED]]


def _told(writes: list[Write]) -> str:
    if not all(write.path for write in writes):
        return records.UNLISTED
    patch = document.patch_of(writes)
    if len(whole := dump(patch)) <= _MAX_TOLD:
        return whole.decode()
    keys = ", ".join(f"{name}/{key[:60]}" for name in patch for key in list(patch[name])[:20])
    return f"a change of {len(whole)} bytes, too long to list, at {keys}"
