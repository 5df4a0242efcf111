"""The sessions actor: which harness session is which identity.

An identity has at most one live session. A session is live until its last hook has run, its
process has ended, or another has taken its place.
"""

from contextlib import suppress

from attrs import evolve, frozen

from gossip.actors.runtime.mailbox import Request
from gossip.actors.scopes.scopes import Home, ScopedActor
from gossip.actors.sessions import codex_wake, opencode_clients, processes
from gossip.actors.store import identities
from gossip.actors.store import sessions as records
from gossip.actors.store.sessions import Host, Session
from gossip.protocol.control.caller import Origin
from gossip.protocol.control.hooks import (
    COMPACTED,
    END,
    PROMPT,
    QUEUE,
    START,
    SUBAGENT,
    TOKEN,
    TOOL,
)
from gossip.protocol.control.operations.wakes import Beat
from gossip.protocol.errors import StoreFailed

# A process of these shows one session at a time, so a client that has no id is known by ancestry.
ONE_AT_A_TIME = {"claude", "gemini", "pi", "copilot"}


@frozen(eq=False)
class Identify(Request[Session | None]):
    """A client's session. With `bind`, it gets that name, or for "" any that is due to it."""

    origin: Origin
    bind: str | None = None


@frozen(eq=False)
class Hooked(Request[Session | None]):
    beat: Beat
    name: str  # GOSSIP_AS


@frozen(eq=False)
class Holders(Request[dict[str, Session]]):
    """The live sessions, by identity."""


@frozen
class IdentityChanged:
    """News that an identity's session, gossips or mail may have changed."""

    name: str
    ended: bool = False  # a session of its has


@frozen
class _Exited:
    host: Host


_Message = Identify | Hooked | Holders | _Exited


class Sessions(ScopedActor[Home, _Message]):
    name = "sessions"

    def __init__(self, home: Home) -> None:
        super().__init__(home)
        self._holders: dict[str, Session] = {}
        self._watched: set[Host] = set()

    async def start(self) -> None:
        for session in await self.scope.transact(records.live):
            self._seat(evolve(session, host=session.host and processes.since_boot(session.host)))

    async def handle(self, message: _Message) -> None:
        match message:
            case Identify(origin, bind):
                message.reply.give(await self._identify(origin, bind))
            case Hooked(beat, name):
                message.reply.give(await self._hooked(beat, name))
            case Holders():
                message.reply.give(dict(self._holders))
            case _Exited(host):
                self._watched.discard(host)
                await self._end([s for s in self._holders.values() if host.is_(s.host)])

    async def _identify(self, origin: Origin, bind: str | None) -> Session | None:
        harness = next(iter(origin.sessions))
        if len(origin.sessions) > 1 and (inner := processes.innermost(origin.pid, origin.sessions)):
            harness = inner[0]
        id = origin.sessions[harness] or origin.token
        session = self._live(harness, id)
        if not session and id == origin.token:
            session = self._above(harness, origin.pid)
            if session and bind is not None and _may_be_subagents(session):
                session = None
        if session:
            return await self._hold(evolve(session, name=bind or session.name))
        if id == origin.token and bind is None:
            return None
        inner = processes.innermost(origin.pid, {harness})
        new = Session(harness, id, "", origin.folder, inner[1] if inner else None)
        name = bind or await self._due(new, replaces=False, take_over=bind is not None)
        if bind is not None:
            name = name or await self.scope.transact(records.fresh_name, harness, origin.folder)
        return await self._hold(evolve(new, name=name)) if name else None

    async def _hooked(self, beat: Beat, chosen: str) -> Session | None:
        known = self._live(beat.harness, beat.id)
        if beat.outer and (host := processes.of_hook(beat.pid)) and host.pid != beat.outer:
            return None  # another program, started from that harness, runs its hooks too
        if beat.reader == SUBAGENT:
            return known
        if beat.moment == END:
            await self._end([known] if known else [])
            return None
        # Any other hook may be a straggler, which has outlived its session or its harness.
        is_present = beat.moment in (START, COMPACTED, PROMPT)
        claimed = self._live(beat.harness, beat.token) if beat.token else None
        if not (known or claimed or is_present):
            return None
        host = known.host if known and known.hooked and beat.moment != START else self._host(beat)
        wake = beat.wake if _is_watched(beat, host) else ""
        new = Session(beat.harness, beat.id, "", beat.folder, host, beat.model, wake, hooked=True)
        if claimed:
            return await self._hold(evolve(new, name=claimed.name))
        if known:
            folder = known.folder if known.hooked else new.folder  # an agent's shell wanders
            model = new.model or known.model
            if beat.moment == TOOL:  # a hook that runs in the MCP server cannot tell
                new = evolve(new, wake=wake or known.wake)
            return await self._hold(evolve(new, name=known.name, folder=folder, model=model))
        replaces = False
        if beat.replaces and host and (replaces := not _is_shared(host)):
            await self._end([s for s in self._holders.values() if host.is_(s.host)])
        if chosen:
            name = "" if self._is_held(chosen) else chosen
        else:
            name = await self._due(new, replaces, take_over=beat.moment != PROMPT)
        return await self._hold(evolve(new, name=name)) if name else None

    def _host(self, beat: Beat) -> Host | None:
        host = processes.of_hook(beat.pid)
        if host and beat.harness == "opencode":
            known = self._live(beat.harness, beat.id)
            if known and known.hooked and known.host and opencode_clients.is_shared(host):
                return known.host
            others = [s.host for s in self._holders.values() if s.host and s is not known]
            return opencode_clients.client_of(host, beat.folder, others)
        if not host or not codex_wake.is_daemon(host):
            return host
        found = codex_wake.terminals(beat.folder)
        if not beat.replaces:
            taken = [s.host for s in self._holders.values() if s.id != beat.id]
            found = [terminal for terminal in found if not any(map(terminal.is_, taken))]
        return found[0] if len(found) == 1 else host

    async def _due(self, new: Session, replaces: bool, take_over: bool) -> str:
        """The identity that it had before, else its predecessor's, else its folder's."""
        past = await self.scope.transact(records.related, new.harness, new.id, new.folder, new.host)
        claims = [
            *(old.name for old in past if old.id == new.id),
            *(old.name for old in past if replaces and new.host and new.host.is_(old.host)),
        ]
        if take_over:
            project = await self.scope.transact(identities.of_project, new.folder)
            claims += [project] if project else []
            claims += [old.name for old in past if old.folder == new.folder]
        return next((name for name in claims if not self._is_held(name)), "")

    def _is_held(self, name: str) -> bool:
        holder = self._holders.get(name)
        return holder is not None and (holder.host is None or processes.is_alive(holder.host))

    def _live(self, harness: str, id: str) -> Session | None:
        return next((s for s in self._holders.values() if (s.harness, s.id) == (harness, id)), None)

    def _above(self, harness: str, pid: int) -> Session | None:
        if harness not in ONE_AT_A_TIME:
            return None
        ranked = sorted(self._holders.values(), key=_may_be_subagents, reverse=True)
        by_pid = {s.host.pid: s for s in ranked if s.host and s.harness == harness}
        if pid in by_pid:  # an MCP server's parent, found with no system call
            return by_pid[pid]
        return next((by_pid[host.pid] for host in processes.above(pid) if host.pid in by_pid), None)

    async def _hold(self, session: Session) -> Session:
        if self._holders.get(session.name) != session:
            before = self._live(session.harness, session.id), self._holders.get(session.name)
            ended = [old for old in before if old]
            await self.scope.transact(records.hold, session, ended)
            self._unseat(ended)
            self._seat(session)
        return session

    async def _end(self, sessions: list[Session]) -> None:
        self._unseat(sessions)
        with suppress(StoreFailed):  # the next supervisor finds their processes gone
            await self.scope.transact(records.end, sessions)

    def _seat(self, session: Session) -> None:
        self._holders[session.name] = session
        self.scope.announce(IdentityChanged(session.name))
        if session.host and session.host not in self._watched:
            self._watched.add(session.host)
            self.nursery.start_soon(self._watch, session.host)

    def _unseat(self, sessions: list[Session]) -> None:
        for session in sessions:
            self._holders.pop(session.name, None)
            self.scope.announce(IdentityChanged(session.name, ended=True))

    async def _watch(self, host: Host) -> None:
        await processes.ending(host)
        self.mailbox.nudge(_Exited(host))


def _may_be_subagents(session: Session) -> bool:
    """In Copilot CLI a subagent's shell has an id of its own, which no hook ever confirms."""
    return session.harness == "copilot" and not (session.hooked or session.id.startswith(TOKEN))


def _is_shared(host: Host) -> bool:
    return codex_wake.is_daemon(host) or opencode_clients.is_shared(host)


def _is_watched(beat: Beat, host: Host | None) -> bool:
    """Where a hook cannot tell whether anybody is at its session."""
    if beat.harness == "opencode":
        return not (host and opencode_clients.is_unwatched(host))
    return beat.wake != QUEUE or bool(host and not codex_wake.is_headless(host))
