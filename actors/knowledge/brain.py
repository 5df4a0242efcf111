"""The brain actor: folds an identity's activity into its log, redacting each turn on the way.

Messages and tasks are read from history after the fact, so sending and receiving pay nothing.
"""

import logging
import math
from contextlib import suppress

import trio
from attrs import frozen

from gossip.actors.runtime.mailbox import Request
from gossip.actors.scopes.retention_settings import Limits
from gossip.actors.scopes.scopes import Home, ScopedActor
from gossip.actors.store import brain, events, trust
from gossip.actors.store.brain import Mode, Turn
from gossip.actors.store.database import Db
from gossip.actors.store.events import Event
from gossip.protocol.a2a import text_of
from gossip.protocol.errors import Malformed, Refusal
from gossip.protocol.work import tasks
from gossip.protocol.work.tasks import MOVES, Leg
lazy from gossip.actors.redaction import redact

logger = logging.getLogger(__name__)

MAX_TURN = 8000  # characters
_FIRST = 5.0  # before retention's first round
_INTERVAL = 3600.0
_DAY = 86400


@frozen(eq=False)
class Fold(Request[None]):
    identity: bytes


@frozen(eq=False)
class Switch(Request[None]):
    identity: bytes
    mode: Mode


@frozen(eq=False)
class Clear(Request[None]):
    identity: bytes


@frozen
class Note:
    """Turns of a harness's session."""

    identity: bytes
    session: str
    turns: list[Turn]


class Brain(ScopedActor[Home, Fold | Switch | Clear | Note]):
    name = "brain"
    capacity = 256

    async def start(self) -> None:
        await self._schedule(_FIRST)

    def deadline(self) -> float:
        return self._at

    async def on_deadline(self) -> None:
        self._at = trio.current_time() + _INTERVAL
        try:
            for identity in await self.scope.transact(brain.logging):
                await self._fold(identity)
            await self._schedule(min(_INTERVAL, self.scope.config.of(Limits).window / 2))
        except Refusal as refusal:
            logger.warning("brain: %s", refusal)

    async def handle(self, message: Fold | Switch | Clear | Note) -> None:
        home = self.scope
        match message:
            case Fold(identity):
                await self._fold(identity)
            case Switch(identity, mode):
                if (await home.transact(brain.state, identity))[0] is not Mode.COLLECT:
                    await self._fold(identity)
                await home.transact(brain.switch, identity, mode)
                await self._schedule(_FIRST)
            case Clear(identity):
                await home.transact(brain.clear, identity)
            case Note(identity, session, turns):
                with suppress(Refusal):  # a full disk, and nobody to tell
                    if (await home.transact(brain.state, identity))[0] is Mode.HARNESS:
                        await self._log(identity, [(f"session {session}", t) for t in turns])
        if not isinstance(message, Note):
            message.reply.give(None)

    async def _schedule(self, delay: float) -> None:
        is_on = await self.scope.transact(brain.logging)
        self._at = trio.current_time() + delay if is_on else math.inf

    async def _fold(self, identity: bytes) -> None:
        until = await self.scope.transact(events.last_seq)
        while page := await self.scope.transact(_next_page, identity, until):
            await self._log(identity, *page)

    async def _log(self, identity: bytes, turns: list[tuple[str, Turn]], through: int = 0) -> None:
        clean = await trio.to_thread.run_sync(_redacted, turns) if turns else []
        await self.scope.transact(brain.add, identity, clean, through)


def _next_page(db: Db, me: bytes, until: int) -> tuple[list[tuple[str, Turn]], int] | None:
    if not (page := brain.unfolded(db, me, until)):
        return None
    turns = []
    for gossip, event in page:
        if (event.author == me or trust.hears(db, me, event.author)) and (said := _said(event)):
            other = event.author if event.recipient == me else event.recipient
            thread = event.entry.task_id[:64] or f"day {event.written // _DAY:.0f}"
            turn = Turn("assistant" if event.author == me else "user", said)
            turns.append((f"{gossip} {other.hex()} {thread}", turn))
    return turns, page[-1][1].seq


def _said(event: Event) -> str:
    text = text_of(event.entry.parts)
    if event.kind != tasks.KIND:
        return text
    try:
        verb = Leg.of(event.entry).verb
    except Malformed:
        return ""
    if verb is tasks.Verb.SEND or verb is tasks.Verb.RESULT:
        return text
    if MOVES[verb].by_worker != bool(event.entry.task):
        return ""  # the worker's node confirming a request
    return f"[{verb.value}] {text}".rstrip()


def _redacted(turns: list[tuple[str, Turn]]) -> list[tuple[str, Turn]]:
    def clean(text: str) -> str:
        # Half of a secret may no longer look like one, so cut between words, or afterwards.
        if len(text) > 2 * MAX_TURN:
            text = text[: max(0, *(text.rfind(gap, 0, 2 * MAX_TURN) for gap in " \n,"))] + " …"
        text = redact(text).text
        return text if len(text) <= MAX_TURN else text[:MAX_TURN] + "…"

    return [(conversation, Turn(turn.role, clean(turn.content))) for conversation, turn in turns]
