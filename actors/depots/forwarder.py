"""The depot forwarder: leaves mail with other members when it cannot go straight, and gets ours.

Mail for a member that is offline goes at once to the first few online nodes in the order that its
key gives. Mail for one that is online waits a moment for a link and a receipt. If that member still
has not got it, our neighbours are given it too: it may be in reach of one of them alone.
"""

import math
from contextlib import suppress

import trio
from attrs import frozen

from gossip.actors.depots.client import DepotClient, retention, unreceipted, uses_depots
from gossip.actors.network.link import Heard, Link, LinkDown
from gossip.actors.network.mesh import Mesh, Neighbours, Online, Ping, Reach
from gossip.actors.scopes.news import Needed, PresenceChanged, Written
from gossip.actors.scopes.scopes import Node, ScopedActor
from gossip.actors.store import deposits
from gossip.actors.store.database import Db
from gossip.actors.store.deposits import Owed, Run
from gossip.protocol.errors import Refusal
from gossip.protocol.logs.depot import DepotAnswer, DepotNotice, rank
from gossip.protocol.logs.exchange import NodeId
from gossip.protocol.logs.log import LogId, Position

COPIES = 3
_DELAY = 0.005  # lets the mail itself go first
_SPACING = 0.05  # between rounds, so that a stream of mail costs few of them
_GRACE = 1.0  # for a receipt from a member that is online
_WIDEN = 8.0  # longer than a dial takes to fail
_REST = 30.0  # before a depot that failed is tried again


@frozen
class _Done:
    depot: NodeId
    failed: bool


type _Message = Heard[DepotAnswer | DepotNotice] | Written | PresenceChanged | LinkDown | _Done


class DepotForwarder(ScopedActor[Node, _Message]):
    name = "depot forwarder"
    hears = (Written, PresenceChanged, LinkDown)
    speaks = (DepotAnswer, DepotNotice)

    @classmethod
    def wanted(cls, scope: Node) -> bool:
        return uses_depots(scope)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._online: frozenset[NodeId] = frozenset()
        self._clients: dict[Link, DepotClient] = {}
        self._stalled: dict[LogId, tuple[Position, float]] = {}  # where, and since when
        self._busy: set[NodeId] = set()
        self._resting: dict[NodeId, float] = {}
        self._noticed: dict[Link, set[bytes]] = {}  # has a link while we collect from it
        self._at, self._last = math.inf, -math.inf

    async def start(self) -> None:
        self._mesh = self.scope.address(Mesh)
        self.mailbox.nudge(PresenceChanged())

    async def handle(self, message: _Message) -> None:
        match message:
            case Written(recipient) if recipient:
                self._soon()
            case PresenceChanged():
                with suppress(Refusal):
                    self._online = await self._mesh.ask(Online()) - {self.scope.id}
                self._soon()
            case _Done(depot, failed):
                self._busy.discard(depot)
                if failed:
                    self._resting[depot] = trio.current_time() + _REST
                self._soon()
            case LinkDown(link) if link in self._clients:
                self._clients.pop(link).handle_closed()
            case Heard(_, _, stream) if stream:
                stream.close()
            case Heard(link, DepotAnswer() as answer) if link in self._clients:
                self._clients[link].handle_answer(answer)
            case Heard(link, DepotNotice(box)) if link.connection.ended is None:
                self._notice(link, box)

    def deadline(self) -> float:
        return self._at

    async def on_deadline(self) -> None:
        self._at, self._last = math.inf, trio.current_time()
        try:
            await self._round(self._last)
        except Refusal:
            self._at = self._last + _GRACE

    def _soon(self) -> None:
        if self._online:
            self._at = min(self._at, max(trio.current_time() + _DELAY, self._last + _SPACING))

    async def _round(self, now: float) -> None:
        node = self.scope
        mail = [o for o in await unreceipted(node) if o.log.recipient and self._online - {o.node}]
        self._resting = {depot: until for depot, until in self._resting.items() if until > now}
        old, self._stalled = self._stalled, {}
        if not mail:
            return
        links = set(await self._mesh.ask(Neighbours()))
        choices: list[tuple[Owed, set[NodeId]]] = []
        for owed in mail:
            mark = owed.head if owed.log.subject else owed.after
            at, since = old.get(owed.log.id, (mark, now))
            self._stalled[owed.log.id] = mark, since if at == mark else now
            choices.append((owed, self._choose(owed, links, now)))
        for depot, owed_it in (await node.transact(_lacking, choices, node.home.clock())).items():
            if depot not in self._busy:
                self._busy.add(depot)
                self.nursery.start_soon(self._deliver, depot, owed_it)
        self._at = min([self._at, *self._resting.values()])

    def _choose(self, owed: Owed, links: set[NodeId], now: float) -> set[NodeId]:
        """The nodes that should have this log by now."""
        able = set(self._online - self._resting.keys())
        chosen = set(rank(owed.log.recipient, able - {owed.node})[:COPIES])
        if owed.node not in self._online:
            return chosen
        since = self._stalled[owed.log.id][1]
        self._at = min([self._at, *(since + s for s in (_GRACE, _WIDEN) if since + s > now)])
        if now < since + _GRACE:
            return set()
        if owed.log.subject and owed.node in links & able:
            return {owed.node}  # no receipt comes for a register, so we ask
        return chosen if now < since + _WIDEN else chosen | (links & able) - {owed.node}

    async def _deliver(self, depot: NodeId, mail: list[Owed]) -> None:
        left = 0
        with suppress(Refusal):
            client = self._client(await self._mesh.ask(Reach(depot)))
            for owed in mail:
                with suppress(Refusal):  # one recipient's full box is not another's
                    await (self._confirm(owed) if depot == owed.node else client.deposit(owed))
                    left += 1
        self.mailbox.nudge(_Done(depot, failed=left < len(mail)))

    async def _confirm(self, owed: Owed) -> None:
        """A node that still answers on its link has had time to take a register from it."""
        node = self.scope
        with trio.move_on_after(2 * _GRACE) as patience:
            await self._mesh.ask(Ping(owed.node))
        if patience.cancelled_caught:
            raise Refusal("it does not answer")
        run, now = Run([], owed.after, owed.head), node.home.clock()
        await node.transact(deposits.record, owed, run, owed.node, "", now, retention(node))

    def _client(self, link: Link) -> DepotClient:
        def send(request: object) -> None:
            self.scope.announce(Needed(link.node))
            link.send(request)

        if link.connection.ended is not None:
            raise Refusal("the link to the depot is down")
        if link not in self._clients:
            self._clients[link] = DepotClient(self.scope, link.node, send)
        return self._clients[link]

    def _notice(self, link: Link, box: bytes) -> None:
        client = self._client(link)
        if box in client.own_boxes():
            if link not in self._noticed:
                self.nursery.start_soon(self._collect, link, client)
            self._noticed.setdefault(link, set()).add(box)

    async def _collect(self, link: Link, client: DepotClient) -> None:
        with suppress(Refusal):  # the depot will remind us
            while self._noticed[link]:
                client.look_again()
                await client.collect(self._noticed[link].pop())
        del self._noticed[link]


def _lacking(
    db: Db, choices: list[tuple[Owed, set[NodeId]]], now: float
) -> dict[NodeId, list[Owed]]:
    lacking: dict[NodeId, list[Owed]] = {}
    for owed, depots in choices:
        for depot in depots:
            if all(deposits.reached(db, owed, at, now) < owed.head for at in (owed.node, depot)):
                lacking.setdefault(depot, []).append(owed)
    return lacking
