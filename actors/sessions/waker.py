"""The waker actor: tells each session's agent of its mail, through a hook or by waking it.

Telling is never delivery, so nothing here is stored but the pauses. After a restart all unread
mail is news again: an agent may be told twice, and cannot be left untold.
"""

import math
from contextlib import suppress

import trio
from attrs import define, frozen

from gossip.actors.logs.membership import describe
from gossip.actors.logs.topic import SetRegister, Topic
from gossip.actors.runtime.mailbox import Request
from gossip.actors.scopes.news import Mail
from gossip.actors.scopes.scopes import Home, Member, ScopedActor
from gossip.actors.sessions import codex_wake
from gossip.actors.sessions.sessions import Holders, IdentityChanged, Sessions
from gossip.actors.store import notices
from gossip.actors.store import sessions as records
from gossip.actors.store.sessions import Session
from gossip.protocol.control import wakes
from gossip.protocol.control.hooks import COMPACTED, HALTED, PROMPT, QUEUE, START, STOP, WAITER
from gossip.protocol.control.operations.wakes import Manner
from gossip.protocol.control.wakes import HOLDS, Attention, Holds, Lane, Pile, WakeSettings
from gossip.protocol.errors import Refusal

EVERY_AGENT = ""
_WOKEN = "woken"  # the moment between a wake and the first hook of its turn
_REST = 0.2  # after a look that found nothing to wake for, so that a flood is not counted per event
_GRACE = 5.0  # for a waiter to arrive, after the hook that it was started with
_LOST = 60.0  # a wake that no hook has followed for so long has started no turn
_SILENCE = 30.0  # no hook runs when the user interrupts a turn, so a quiet one may be over


@frozen(eq=False)
class Tell(Request[str]):
    """A hook has run. Answered with its notice."""

    session: Session
    moment: str
    manner: Manner


@frozen(eq=False)
class Wait(Request[str]):
    """Answered with a notice when the agent should wake, or with none once another waits."""

    session: Session
    gap: float  # the least time between two wakes that its harness will bear


@frozen
class Unheard:
    """A hook went away before its answer, or a wake failed."""

    name: str
    stopped: bool
    wait: Wait | None = None


@frozen
class Asking:
    """A session has stopped at a prompt for its user, or has gone on."""

    name: str
    is_asking: bool


@frozen(eq=False)
class Pause(Request[None]):
    name: str
    paused: bool


@frozen
class Standing:
    session: Session
    state: str
    paused: bool
    wakeable: bool
    held: list[Pile]


@frozen(eq=False)
class Report(Request[tuple[bool, list[Standing]]]):
    """Whether all wakes are paused, and how each live session stands."""


@frozen
class _NewMail:
    name: str


@define
class _Agent:
    attention: Attention
    session: Session | None = None
    moment: str = STOP  # of its latest hook
    waiter: Wait | None = None
    heard_at: float = -math.inf
    rest_until: float = -math.inf
    look_at: float = math.inf
    published: object = None
    awaits_waiter: bool = False  # within `_GRACE` of its latest hook
    is_asking: bool = False
    is_retry: bool = False  # its latest wake was lost

    @property
    def state(self) -> str:
        if not self.session:
            return "gone"
        if self.is_asking:
            return "waiting"
        return "idle" if self.moment in (START, STOP, HALTED) else self.moment and "working"

    @property
    def is_deaf(self) -> bool:
        """It is idle, and the hook that should be waiting for its mail is not."""
        needs_waiter = self.session and self.session.wake == WAITER and self.state == "idle"
        return bool(needs_waiter and not self.waiter and not self.awaits_waiter)

    @property
    def wakeable(self) -> bool:
        can_wake = self.session and self.session.wake and not self.is_deaf
        return bool(can_wake and not self.attention.paused)

    @property
    def lapses_at(self) -> float:
        """When what is said of it stops being so, unless a hook runs first."""
        if not self.session:
            return math.inf
        if self.awaits_waiter:
            return self.heard_at + _GRACE
        return self.heard_at + _LOST if self.moment == _WOKEN else math.inf

    def lapse(self) -> None:
        if self.awaits_waiter:
            self.awaits_waiter = False
            return
        self.moment, self.look_at = STOP, -math.inf
        if not self.is_retry:  # one more try, and after that only for new mail
            self.attention.tell([])
        self.is_retry = True


class MailWatcher(ScopedActor[Member, Mail]):
    """Passes a member's news up to the waker. A member gets one once it has a session."""

    name = "mail watcher"
    hears = (Mail,)

    @classmethod
    def wanted(cls, member: Member) -> bool:
        return member.node.hash.terms.pair  # a contact's answer starts it, and no command does

    async def start(self) -> None:
        self.scope.home.address(Waker).nudge(IdentityChanged(self.scope.name))

    async def handle(self, message: Mail) -> None:
        self.scope.home.address(Waker).nudge(_NewMail(self.scope.name))


_Message = Tell | Wait | Unheard | Asking | Pause | Report | IdentityChanged | _NewMail


class Waker(ScopedActor[Home, _Message]):
    name = "waker"
    hears = (IdentityChanged,)

    def __init__(self, home: Home) -> None:
        super().__init__(home)
        self._agents: dict[str, _Agent] = {}
        self._paused: set[str] = set()

    async def start(self) -> None:
        self._paused = await self.scope.transact(records.paused)
        for name, session in (await self.scope.address(Sessions).ask(Holders())).items():
            self._agent(name).session = session
            self.mailbox.nudge(IdentityChanged(name))

    async def handle(self, message: _Message) -> None:
        match message:
            case Tell(session):
                message.reply.give(await self._tell(self._seat(session), message))
                await self._settle(session.name)
            case Wait(session):
                agent = self._seat(session)
                if agent.waiter:
                    agent.waiter.reply.give("")
                agent.waiter, agent.awaits_waiter = message, False
                await self._settle(session.name)
            case Unheard(name):
                self._unheard(self._agent(name), message)
                await self._publish(name)
            case Asking(name, is_asking):
                self._agent(name).is_asking = is_asking
                await self._publish(name)
            case Pause(name, paused):
                await self._pause(name, paused)
                message.reply.give(None)
            case Report():
                live = [(a, a.session) for a in self._agents.values() if a.session]
                standings = [await self._standing(agent, session) for agent, session in live]
                message.reply.give((EVERY_AGENT in self._paused, standings))
            case IdentityChanged(name, ended):
                await self._identity_changed(name, ended)
            case _NewMail(name) if name in self._agents:
                self._agents[name].look_at = -math.inf

    def deadline(self) -> float:
        times = (min(self._due_at(agent), agent.lapses_at) for agent in self._agents.values())
        return min(times, default=math.inf)

    async def on_deadline(self) -> None:
        for name, agent in list(self._agents.items()):
            if agent.lapses_at <= trio.current_time():
                agent.lapse()
                await self._publish(name)
            if agent.session and self._due_at(agent) <= trio.current_time():
                agent.look_at = math.inf
                with suppress(Refusal):  # the store is failing; the next mail tries again
                    await self._wake(agent, agent.session)
                await self._publish(name)

    def _due_at(self, agent: _Agent) -> float:
        session = agent.session
        if not session or not (agent.waiter or (session.wake == QUEUE and agent.state == "idle")):
            return math.inf
        if agent.is_asking:
            return math.inf
        quiet = -math.inf if agent.state == "idle" else agent.heard_at + _SILENCE
        return max(agent.look_at, agent.rest_until, quiet)

    async def _wake(self, agent: _Agent, session: Session) -> None:
        piles, now = await unread(self.scope, session.name), trio.current_time()
        agent.rest_until = now + _REST if piles else now
        if not agent.attention.interrupt(piles, working=False):
            return
        notice = wakes.notice(wakes.counts(piles), session.name)
        agent.moment, agent.heard_at = _WOKEN, now
        if waiter := agent.waiter:
            agent.waiter, agent.rest_until = None, now + waiter.gap
            waiter.reply.give(notice)
        else:
            self.nursery.start_soon(self._queue, session, notice)

    async def _queue(self, session: Session, notice: str) -> None:
        if not (session.host and await codex_wake.queue(session.host, session.id, notice)):
            self.mailbox.nudge(Unheard(session.name, stopped=False))

    async def _tell(self, agent: _Agent, tell: Tell) -> str:
        name, attention, open_tasks = tell.session.name, agent.attention, 0
        piles = await unread(self.scope, name)
        if tell.moment in (START, COMPACTED):  # it remembers nothing
            for member in members_named(self.scope, name):
                open_tasks += await member.transact(notices.open_tasks, member.row)
            is_news = True
        elif tell.moment == PROMPT and tell.manner.by_user:
            attention.refill()
            # Mail that needs action is named again, in case a wake was lost or ignored.
            again = agent.moment != START and any(pile.sort.lane for pile in piles)
            is_news = again or bool(attention.untold(piles))
        elif tell.moment == HALTED or tell.manner.mute:
            is_news = False
        else:
            is_news = attention.interrupt(piles, working=tell.moment != STOP)
        if is_news:
            attention.tell([] if tell.manner.mute else piles)
        if tell.moment != COMPACTED:  # which comes both within turns and between them
            agent.moment = PROMPT if tell.moment == STOP and is_news else tell.moment
        agent.heard_at, agent.is_retry = trio.current_time(), False
        agent.awaits_waiter = tell.session.wake == WAITER and not agent.waiter
        if not is_news or tell.manner.mute:
            return ""
        return wakes.notice(wakes.counts(piles), name, open_tasks, tell.manner.named)

    def _unheard(self, agent: _Agent, unheard: Unheard) -> None:
        """It is told again at its next hook, or with its next mail."""
        if unheard.wait and agent.waiter is unheard.wait:
            agent.waiter = None
            return
        agent.attention.tell([])
        if unheard.stopped or agent.moment == _WOKEN:
            agent.moment = STOP
        if unheard.stopped:
            agent.look_at = -math.inf

    async def _pause(self, name: str, paused: bool) -> None:
        if not paused and name and EVERY_AGENT in self._paused:
            raise Refusal("every agent's wakes are paused; run `gossip wake resume` with no name")
        names = self._paused | {name} if paused else self._paused - {name} if name else set()
        await self.scope.transact(records.set_paused, names)
        self._paused = names
        for known, agent in list(self._agents.items()):
            agent.attention.paused = bool({known, EVERY_AGENT} & names)
            if not paused and name in (known, EVERY_AGENT):
                agent.attention.refill()
            await self._settle(known)

    async def _standing(self, agent: _Agent, session: Session) -> Standing:
        held = agent.attention.held(await unread(self.scope, session.name))
        return Standing(session, agent.state, agent.attention.paused, agent.wakeable, held)

    async def _identity_changed(self, name: str, ended: bool) -> None:
        if session := (await self.scope.address(Sessions).ask(Holders())).get(name):
            self._seat(session)
        elif ended:
            self._vacate(self._agent(name))
        else:
            return
        self._agents[name].published = None  # it may be in more gossips than it was
        await self._settle(name)

    def _agent(self, name: str) -> _Agent:
        if name not in self._agents:
            paused = bool({name, EVERY_AGENT} & self._paused)
            self._agents[name] = _Agent(Attention(self.scope.config.of(WakeSettings), paused))
        return self._agents[name]

    def _seat(self, session: Session) -> _Agent:
        agent = self._agent(session.name)
        if not agent.session or agent.session.id != session.id:
            self._vacate(agent)
            # Not idle yet: its first hook tells of old mail without spending a turn.
            agent.moment, agent.heard_at = "", trio.current_time()
        agent.session = session
        for member in members_named(self.scope, session.name):
            member.need(MailWatcher)
        return agent

    def _vacate(self, agent: _Agent) -> None:
        if agent.waiter:
            agent.waiter.reply.give("")
        agent.session = agent.waiter = None
        agent.attention.tell([])

    async def _settle(self, name: str) -> None:
        self._agents[name].look_at = -math.inf
        await self._publish(name)

    async def _publish(self, name: str) -> None:
        agent = self._agents[name]
        session, holds = agent.session, agent.attention.holds if agent.session else Holds()
        if agent.is_deaf:  # so that senders are told
            holds = Holds(tuple(Lane))
        about = {"state": agent.state, "wake": "auto" if agent.wakeable else ""}
        if session:
            about |= {"harness": session.harness, "model": session.model}
        if agent.published != (about, holds):
            agent.published = about, holds
            for member in members_named(self.scope, name):
                with suppress(Refusal):  # it has just left
                    await describe(member, **about)
                    if holds != await member.transact(notices.holds, member.node.row, member.key):
                        await member.node.address(Topic).ask(SetRegister(member, HOLDS, holds))
        self.scope.bell.ring()


def members_named(home: Home, name: str) -> list[Member]:
    nodes = [node for node in home.nodes.values() if not node.hash.terms.lobby]
    return [member for node in nodes for member in node.members.values() if member.name == name]


async def unread(home: Home, name: str) -> list[Pile]:
    return [
        pile
        for member in members_named(home, name)
        for pile in await member.transact(
            notices.piles, member.row, member.key, member.node.hash.terms.is_open
        )
    ]
