"""The membership actor: starts and stops nodes and members, as joins, leaves and the store say."""

import getpass
import math
import platform
from contextlib import suppress
from typing import Any

import trio
from attrs import evolve, frozen

from gossip.actors.logs.topic import Holders, SetRegister, Topic
from gossip.actors.network.mesh import Mesh, Neighbours
from gossip.actors.runtime.mailbox import Request
from gossip.actors.scopes.news import ProfilesOutdated
from gossip.actors.scopes.scopes import Home, Member, Node, ScopedActor
from gossip.actors.store import deposits, logs, members, receipts
from gossip.actors.store.members import GossipRow, MemberRow
from gossip.protocol import codec
from gossip.protocol.errors import Refusal
from gossip.protocol.keys.hash import GossipHash
from gossip.protocol.keys.identity import name_from
from gossip.protocol.keys.machines import Vouch
from gossip.protocol.keys.secret import Secret
from gossip.protocol.logs.entries import ABOUT, PROFILE, About, Profile

_FAREWELL = 1.0  # how long a leave waits for a neighbour to hear of it
_LINGER_CHECK = 5.0


@frozen(eq=False)
class Enter(Request[Member]):
    hash: GossipHash
    secret: Secret
    name: str


@frozen(eq=False)
class Leave(Request[bool]):
    """Answered with whether the node stays on, to deliver mail that it has accepted."""

    member: Member


@frozen(eq=False)
class Narrow(Request[None]):
    """Start a node again with the lookups that it was made with, which are none."""

    node: Node


type _Message = Enter | Leave | Narrow | ProfilesOutdated


class Membership(ScopedActor[Home, _Message]):
    name = "membership"
    hears = (ProfilesOutdated,)

    def __init__(self, home: Home) -> None:
        super().__init__(home)
        self._check_at = -math.inf

    async def start(self) -> None:
        for gossip, rows in await self.scope.transact(members.running):
            self._raise(gossip, rows)

    async def handle(self, message: _Message) -> None:
        home = self.scope
        match message:
            case Enter(hash, secret, name):
                gossip, row = await home.transact(members.enter, hash, secret, name, home.clock())
                member = self._raise(gossip, [row]).members[row.identity.key]
                await _introduce(member)
                message.reply.give(member)
            case Leave(member):
                await self._leave(member)
                message.reply.give(await self._lingers(member.node))
            case Narrow(node):
                await home.transact(members.narrow, node.row, node.hash, node.secret)
                if home.nodes.get(node.row) is node:
                    del home.nodes[node.row]
                    await home.gossips.remove(node.child)
                await self.start()
                message.reply.give(None)
            case ProfilesOutdated():
                self._check_at = -math.inf
        home.bell.ring()

    def deadline(self) -> float:
        return self._check_at

    async def on_deadline(self) -> None:
        """Finish whatever a crash cut short, and retire nodes that have nothing left to deliver."""
        self._check_at = math.inf
        for node in list(self.scope.nodes.values()):
            with suppress(Refusal):
                for member in list(node.members.values()):
                    await _introduce(member)
                await self._lingers(node)

    def _raise(self, gossip: GossipRow, rows: list[MemberRow]) -> Node:
        home = self.scope
        if gossip.id not in home.nodes:
            home.nodes[gossip.id] = Node(home, gossip)
            home.gossips.add(home.nodes[gossip.id].child)
        node = home.nodes[gossip.id]
        if gossip.hash.terms.widened and gossip.hash != node.hash:
            node.widen(gossip.hash)
        for row in rows:
            if row.identity.key not in node.members:
                member = node.members[row.identity.key] = Member(node, row)
                node.supervisor.add(member.child)
        return node

    async def _leave(self, member: Member) -> None:
        node, topic = member.node, member.node.address(Topic)
        farewell = evolve(_profile(member), left=True)
        await topic.ask(
            SetRegister(
                member, PROFILE, farewell, alongside=lambda db: members.leave(db, member.row)
            )
        )
        node.members.pop(member.key, None)
        await node.supervisor.remove(member.child)
        member.bell.ring()
        neighbours = await node.address(Mesh).ask(Neighbours())
        if neighbours and not node.members and not node.hash.terms.lobby:
            for log in (member.log(subject=PROFILE), member.log()):
                await node.bell.until(lambda log=log: topic.ask(Holders(log.id)), _FAREWELL)  # type: ignore[misc]
        if not node.members and "relay" in node.hash.terms.lookups:  # for those who are offline
            await node.bell.until(
                lambda: node.transact(deposits.all_at_a_relay, node.row, node.id), _FAREWELL
            )

    async def _lingers(self, node: Node) -> bool:
        if node.members:
            return False
        undelivered = await node.transact(receipts.undelivered, node.row, node.id)
        if undelivered and not node.keys.is_expelled:
            self._check_at = trio.current_time() + _LINGER_CHECK
            return True
        await node.transact(members.retire, node.row)
        self.scope.nodes.pop(node.row, None)
        await self.scope.gossips.remove(node.child)
        return False


def shown_name(member: Member) -> str:
    """An identity is named after its user by default, and strangers must not learn a login."""
    if member.node.hash.terms.is_open:
        with suppress(OSError):  # the user has no name
            if f"-{name_from(getpass.getuser(), 'user')}-" in f"-{member.name}-":
                return f"guest-{member.identity.fingerprint[:6]}"
    return member.name


async def _introduce(member: Member) -> None:
    await publish_profile(member)
    await describe(member, host=_host(member))


def _host(member: Member) -> str:
    return "" if member.node.hash.terms.is_open else platform.node()


def _profile(member: Member) -> Profile:
    keys, log = member.node.keys, member.log(subject=PROFILE)
    vouch = Vouch.sign(keys.machine, log.id, _host(member), keys.admission(keys.machine.key))
    return Profile(shown_name(member), member.sealing_keys[-1].public, vouch=vouch)


async def _current(member: Member, subject: str) -> bytes | None:
    return await member.transact(logs.register, member.node.row, subject, member.key)


async def publish_profile(member: Member) -> None:
    """Make the roster say what is true of a member, if it does not already."""
    if await _current(member, PROFILE) != codec.encode(_profile(member)):
        await member.node.address(Topic).ask(SetRegister(member, PROFILE, _profile(member)))


async def describe(member: Member, **changes: Any) -> None:
    """Change some of what a member says of itself."""
    current = await _current(member, ABOUT)
    about = evolve(codec.decode(About, current) if current else About(), **changes)
    if codec.encode(about) != current:
        await member.node.address(Topic).ask(SetRegister(member, ABOUT, about))
