"""The waiting actor: lists what needs the person, here and on linked machines, and settles it.

Two machines are linked once a member of each has linked the other. Each then keeps one register
for its peer, with its own items and its answers to the peer's.
"""

import logging
import math

from attrs import frozen

from gossip.actors.logs.addressed import show_to
from gossip.actors.logs.roster import survey_roster
from gossip.actors.runtime.mailbox import Request
from gossip.actors.scopes.scopes import Home, Member, ScopedActor
from gossip.actors.store import addressed
from gossip.actors.store import waiting as records
from gossip.actors.waiting.notifier import Notifier, NotifySettings
from gossip.actors.waiting.sources import Need, Sources
from gossip.protocol import pasted
from gossip.protocol.control.answers.waiting import WaitingItem
from gossip.protocol.errors import Refusal, TooLarge
from gossip.protocol.shared.waiting import (
    APPROVE,
    MAX_ANSWER,
    MAX_ANSWERS,
    MAX_ITEMS,
    SUBJECT,
    Answer,
    Exchange,
    Item,
)

logger = logging.getLogger(__name__)


@frozen(eq=False)
class List(Request[list[WaitingItem]]):
    """Oldest first."""


@frozen(eq=False)
class Settle(Request[WaitingItem]):
    """The answer may name its item by the start of the id."""

    answer: Answer
    person: str


@frozen(eq=False)
class Link(Request[bool]):
    """Answered with whether the peer has linked us."""

    member: Member
    peer: bytes
    linked: bool


@frozen(eq=False)
class _Round(Request[float]):
    """Answered with when the next is due, if nothing changes."""


@frozen
class _Linked:
    """A machine that is linked both ways, and online."""

    member: Member
    machine: str
    said: Exchange


type _Message = List | Settle | Link | _Round


class Waiting(ScopedActor[Home, _Message]):
    name = "waiting"

    def __init__(self, home: Home) -> None:
        super().__init__(home)
        self._sources = Sources(home)
        self._links: list[tuple[int, bytes]] = []
        self._answers: dict[str, Answer] = {}  # to other machines' items, until those have gone
        self._heard: set[Answer] = set()  # from other machines

    async def start(self) -> None:
        home = self.scope
        self._notifier = Notifier(home.config.of(NotifySettings), self.nursery, home.clock())
        self._links = await home.transact(records.links)
        self.nursery.start_soon(home.bell.follow, lambda: self.mailbox.ask(_Round()))

    async def handle(self, message: _Message) -> None:
        match message:
            case List():
                message.reply.give(_views(await self._sources.gather(), await self._linked()))
            case Settle(answer, person):
                message.reply.give(await self._settle(answer, person))
            case Link(member, peer, linked):
                message.reply.give(await self._link(member, peer, linked))
            case _Round():
                is_wanted = self._links or self._notifier.is_wanted
                message.reply.give(await self._round() if is_wanted else math.inf)

    async def _settle(self, answer: Answer, person: str) -> WaitingItem:
        needs, prefix = await self._sources.gather(), pasted.unwrap(answer.item)
        found = [v for v in _views(needs, await self._linked()) if v["id"].startswith(prefix)]
        absent = f"nothing that is waiting has the id {answer.item[:64]!r}; see `gossip waiting`"
        view = pasted.only(found, prefix, absent)
        if answer.verb not in view["takes"]:
            raise Refusal(f"that cannot be settled in this way. {view['next']}")
        if answer.verb != APPROVE and not answer.text.strip():
            raise Refusal("the answer is empty")
        answer = Answer(view["id"], answer.verb, answer.text)
        if view["machine"] is None:
            await _carry_out(needs, answer, person)
        elif len(answer.text) > MAX_ANSWER:
            raise TooLarge(f"an answer to another machine holds at most {MAX_ANSWER} characters")
        elif len(self._answers.keys() - {answer.item}) >= MAX_ANSWERS:
            raise Refusal("earlier answers are still on their way to that machine; try again")
        else:
            self._answers[answer.item] = answer
        self.scope.bell.ring()
        return view

    async def _link(self, member: Member, peer: bytes, linked: bool) -> bool:
        await member.transact(records.set_link, member.row, peer, linked)
        self._links = await member.transact(records.links)
        if not linked:
            await show_to(member, SUBJECT, Exchange(), self._peers().get(member, ()))
        self.scope.bell.ring()
        return peer in await _received(member)

    async def _round(self) -> float:
        needs, linked = await self._sources.gather(), await self._linked()
        heard = {answer: each.member for each in linked for answer in each.said.answers}
        for answer in heard.keys() - self._heard:
            try:
                await _carry_out(needs, answer, heard[answer].name)
            except Refusal as refusal:
                logger.warning("an answer from a linked machine was refused: %s", refusal)
        self._heard = set(heard)
        ours = sorted((need.item for need in needs), key=lambda item: item.since)
        theirs = [item for each in linked for item in each.said.items]
        self._answers = {i.id: self._answers[i.id] for i in theirs if i.id in self._answers}
        exchange = Exchange((*ours[-MAX_ITEMS:],), (*self._answers.values(),))
        for member, peers in self._peers().items():
            await show_to(member, SUBJECT, exchange, peers)
        return self._notifier.hear([*ours, *theirs])

    def _peers(self) -> dict[Member, list[bytes]]:
        members = (m for node in self.scope.nodes.values() for m in node.members.values())
        found = {m: [peer for row, peer in self._links if row == m.row] for m in members}
        return {member: peers for member, peers in found.items() if peers}

    async def _linked(self) -> list[_Linked]:
        found = []
        for member, peers in self._peers().items():
            roster = await survey_roster(member.node)
            for key, said in (await _received(member)).items():
                if key in peers and (entry := roster.get(key)) and entry.online:
                    found.append(_Linked(member, entry.about.host or entry.name, said))
        return found


async def _received(member: Member) -> dict[bytes, Exchange]:
    return await member.transact(addressed.received, member.node.row, SUBJECT, member.key, Exchange)


async def _carry_out(needs: list[Need], answer: Answer, person: str) -> None:
    for need in needs:
        if need.item.id == answer.item and need.settle and answer.verb in need.item.takes:
            await need.settle(answer, person)


def _views(needs: list[Need], linked: list[_Linked]) -> list[WaitingItem]:
    views = {item.id: _view(item, each.machine) for each in linked for item in each.said.items}
    views |= {need.item.id: _view(need.item, None) for need in needs}
    return sorted(views.values(), key=lambda view: view["since"])


def _view(item: Item, machine: str | None) -> WaitingItem:
    return {
        "id": item.id,
        "kind": item.kind,
        "who": item.who,
        "since": round(item.since, 3),
        "text": item.text,
        "next": item.next,
        "takes": [*item.takes],
        "machine": machine,
    }
