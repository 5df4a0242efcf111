"""The keys actor: keeps a node's records of ownership, and tells its neighbours of new ones.

Only this actor changes what `node.keys` holds of records and keys. The others seal with that
keyring and ask it who is in, so a removal binds them all in the same instant.
"""

import math
from contextlib import suppress

import trio
from attrs import frozen

from gossip.actors.network.link import Heard, Link, LinkDown, LinkUp
from gossip.actors.runtime.mailbox import Request
from gossip.actors.scopes.news import Mail, ProfilesOutdated, Rekeyed, Relink
from gossip.actors.scopes.scopes import Node, NodeKind, ScopedActor
from gossip.actors.store import (
    chains,
    documents,
    events,
    identities,
    invites,
    logs,
    members,
    roster,
)
from gossip.actors.store.actor import Sync
from gossip.actors.store.database import Db
from gossip.protocol.errors import Refusal
from gossip.protocol.keys.expulsion import Target, sign_expulsion
from gossip.protocol.keys.keyring import Chain, KeyRecords
from gossip.protocol.keys.ownership import RecordId, id_of
from gossip.protocol.keys.spread import Spread
from gossip.protocol.logs.exchange import NodeId
from gossip.protocol.logs.log import EVERYONE

_RETRY = 1.0


@frozen(eq=False)
class Learn(Request[None]):
    """Records that came by no link. They are `vouched` if a remaining member passed them on."""

    chain: Chain
    vouched: bool = False


@frozen(eq=False)
class Expel(Request[RecordId]):
    target: Target


@frozen(eq=False)
class NameOwner(Request[RecordId]):
    machine: str


@frozen(eq=False)
class Told(Request[dict[NodeId, bool]]):
    """For each linked node, whether it has said that it has a record."""

    record: RecordId


type _Message = Learn | Expel | NameOwner | Told | Heard[KeyRecords] | LinkUp | LinkDown


class Keys(ScopedActor[Node, _Message]):
    name = "keys"
    hears = (LinkUp, LinkDown)
    speaks = (KeyRecords,)

    @classmethod
    def wanted(cls, scope: Node) -> bool:
        return scope.kind is NodeKind.STORED and scope.keys.has_owner

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._keys = node.keys
        self._spread, self._links = Spread(node.keys), dict[NodeId, Link]()
        self._save_at = -math.inf if node.keys.generation else math.inf  # a crash may have cut it

    async def start(self) -> None:
        self.scope.announce(Relink())

    async def handle(self, message: _Message) -> None:
        keys, node = self._keys, self.scope
        match message:
            case LinkUp(link):
                self._links[link.node] = link
                self._spread.handle_up(link.node, link.records, link.generation)
                self._send()  # the records may have changed as it greeted
            case LinkDown(link) if self._links.get(link.node) is link:
                del self._links[link.node]
                self._spread.handle_down(link.node)
                node.bell.ring()
            case Heard(_, _, stream) if stream:
                stream.close()
            case Heard(link, records) if self._links.get(link.node) is link:
                if self._spread.handle_message(link.node, records):
                    await self._save()
                node.bell.ring()
            case Learn(chain, vouched):
                await self._learn(chain, vouched)
                message.reply.give(None)
            case Expel(target):
                message.reply.give(await self._enact(await node.transact(self._expel, target)))
            case NameOwner(machine):
                message.reply.give(await self._enact(keys.sign_naming(machine)))
            case Told(record):
                message.reply.give(self._spread.told(record))

    def deadline(self) -> float:
        return self._save_at

    async def on_deadline(self) -> None:
        await self._save()

    def _expel(self, db: Db, target: Target) -> bytes:
        node = self.scope
        heads = logs.heads(db, node.row, node.gossip_id)
        return sign_expulsion(
            self._keys,
            target,
            {peer.key: peer.node for peer in roster.peers(db, node.row)},
            [(log.author, log.id, at) for log, at in heads if not log.recipient],
            [(write.author, write.id) for write in documents.load(db, node.row)],
        )

    async def _enact(self, signed: bytes) -> RecordId:
        """Nothing may be sealed under a key that a power cut can take."""
        if not self._keys.is_owner or self._keys.is_out:
            raise Refusal("this machine is no longer an owner; see `gossip owners`")
        await self.scope.transact(chains.add, self.scope.gossip_id, Chain([signed]))
        await self.scope.home.store.ask(Sync())
        await self._learn(Chain([signed]), vouched=True)
        return id_of(signed)

    async def _learn(self, chain: Chain, vouched: bool) -> None:
        if self._keys.handle_chain(chain, vouched):
            await self._save()

    def _send(self) -> None:
        for other, message in self._spread.poll_sends():
            if message:
                self._links[other].send(message)
            else:
                self._links[other].close("the key has changed")

    async def _save(self) -> None:
        """A removal binds at once, and is passed on, even if the disk is full."""
        self._send()
        node, self._save_at = self.scope, trio.current_time() + _RETRY
        with suppress(Refusal):
            await node.transact(self._file, self._keys.chain)
            self._save_at = math.inf
        node.announce(Rekeyed())
        node.home.announce(ProfilesOutdated())
        for member in node.members.values():
            member.announce(Mail())
            member.bell.ring()
        node.bell.ring()
        node.home.bell.ring()
        with suppress(Refusal):
            if merge := self._keys.sign_merge():
                await self._enact(merge)

    def _file(self, db: Db, chain: Chain) -> None:
        node, keys, now = self.scope, self._keys, self.scope.home.clock()
        chains.add(db, node.gossip_id, chain)
        fresh = chains.mark_enforced(db, node.gossip_id, keys.ownership.ids)
        if keys.is_out:
            for member in node.members.values() if fresh else ():
                text = "was expelled from" if keys.is_expelled else "needs a new invite to"
                events.notify(
                    db, node.row, "presence", member.key, EVERYONE, text, now, [member.row]
                )
            # Later removals may still reach an expelled machine, and must not repeat this.
            removed = {m for id in fresh for m in keys.ownership.record(id).removal.machines}
            for peer in roster.peers(db, node.row) if keys.machine.fingerprint in removed else ():
                chains.tell_unconfirmed(db, node.row, peer.key, now)
            return
        chains.put_out(db, node.row, keys, [member.row for member in node.members.values()], now)
        # Another's word ends only the trust of our identities in that gossip.
        mine = [*identities.keys(db).values()] if keys.is_owner else members.keys_in(db, node.row)
        for machine in (m for id in fresh for m in keys.ownership.record(id).removal.machines):
            chains.end_trust(db, keys, mine, machine)
            invites.revoke_all(db, node.row)
