"""The edits actor: keeps each checkout's ledger, and tells each hook what it has to look at.

The supervisor opens no file of a checkout. For an agent that is alone, it only notes when each
tool call ran, and the hook has nothing more to do.
"""

import math
import os

from attrs import evolve, frozen

from gossip.actors.edits.agents import Agent, Agents, session_key
from gossip.actors.runtime.mailbox import Request
from gossip.actors.scopes.scopes import Home, Node, ScopedActor
from gossip.actors.sessions.sessions import Holders, Sessions
from gossip.actors.store import edits as records
from gossip.protocol.control.answers.edits import GuardDuty, KnownEdit, Looked, LookPlan
from gossip.protocol.control.answers.parts import Place
from gossip.protocol.control.hooks import BEFORE, END, HALTED, PROMPT, START, STOP, TOOL
from gossip.protocol.control.operations.edits import (
    Activity,
    BeginLook,
    EndLook,
    RefuseCall,
    TakeEditNotice,
)
from gossip.protocol.control.operations.wakes import Beat
from gossip.protocol.edits import notices
from gossip.protocol.edits.calls import TICK, Calls, ToolCall, running_at
from gossip.protocol.edits.ledger import Ledger
from gossip.protocol.edits.overlap import (
    MAX_PATH,
    MAX_SHARED,
    ChangedFile,
    Overlap,
    SharedEdits,
    overlaps,
)
from gossip.protocol.keys.identity import fingerprint

_MAX_CHECKOUTS = 256


@frozen
class GuardSettings:
    guard: bool = True


@frozen
class RemoteAgent:
    name: str
    fingerprint: str
    shared: SharedEdits


@frozen(eq=False)
class Note(Request[GuardDuty | None]):
    """A hook has run."""

    beat: Beat
    activity: Activity


@frozen(eq=False)
class Begin(Request[LookPlan]):
    look: BeginLook


@frozen(eq=False)
class End(Request[Looked]):
    look: EndLook


@frozen(eq=False)
class Forget(Request[None]):
    checkout: str


@frozen(eq=False)
class Refuse(Request[bool]):
    call: RefuseCall


@frozen(eq=False)
class TakeNotice(Request[str]):
    wanted: TakeEditNotice


@frozen
class Survey:
    ledgers: dict[str, Ledger]
    local: dict[str, SharedEdits]  # of live agents, by name
    remote: dict[str, list[RemoteAgent]]  # by the local agent that trusts them

    def place_of(self, node: Node, key: bytes) -> Place:
        theirs = (agent for agents in self.remote.values() for agent in agents)
        if key in node.members:
            found = self.local.get(node.members[key].name)
        else:
            found = next((a.shared for a in theirs if a.fingerprint == fingerprint(key)), None)
        found = found or SharedEdits()
        return {"checkout": found.checkout or None, "branch": found.branch or None}


@frozen(eq=False)
class TakeSurvey(Request[Survey]):
    pass


@frozen
class RemoteAgents:
    """All that are online and trusted, by the local agent that trusts them."""

    agents: dict[str, list[RemoteAgent]]


type _Message = Note | Begin | End | Forget | Refuse | TakeNotice | TakeSurvey | RemoteAgents


class Edits(ScopedActor[Home, _Message]):
    name = "edits"

    def __init__(self, home: Home) -> None:
        super().__init__(home)
        self._ledgers: dict[str, Ledger] = {}  # the least recently used first
        self._calls, self._agents = Calls(), Agents(home)
        self._remote: dict[str, list[RemoteAgent]] = {}
        self._is_on = home.config.of(GuardSettings).guard

    async def start(self) -> None:
        if self._is_on:
            self._ledgers = await self.scope.transact(records.load)

    async def handle(self, message: _Message) -> None:
        holders = await self.scope.address(Sessions).ask(Holders())
        for agent in self._agents.seat(holders):
            self._calls.name(agent.session, agent.name)
            if not agent.name:
                self._calls.end_all(agent.session, self.scope.clock())
        match message:
            case Note(beat, activity):
                message.reply.give(await self._note(beat, activity))
            case Begin(look):
                message.reply.give(self._plan(look))
            case End(look):
                message.reply.give(await self._take_in(look))
            case Forget(checkout):
                self._ledgers.pop(checkout, None)
                await self._save(checkout)
                message.reply.give(None)
            case Refuse(call):
                message.reply.give(self._refuse(call))
            case TakeNotice(wanted):
                message.reply.give(await self._notice(wanted))
            case TakeSurvey():
                local = {agent.name: self._shared(agent) for agent in self._agents.live}
                ledgers = {checkout: evolve(each) for checkout, each in self._ledgers.items()}
                message.reply.give(Survey(ledgers, local, self._remote))
            case RemoteAgents(agents):
                self._remote = agents

    async def _note(self, beat: Beat, activity: Activity) -> GuardDuty | None:
        me, now = self._agents.of(session_key(beat)), self.scope.clock()
        checkout = activity.checkout if self._agents.may_look(activity) else ""
        if checkout and (checkout, activity.branch) != (me.checkout, me.branch):
            me.checkout, me.branch = checkout, activity.branch
            self.scope.bell.ring()
        if not self._is_on:
            return None
        text = activity.command or "\n".join(activity.paths)
        call = ToolCall(me.session, me.name, activity.checkout, bool(activity.command), text, now)
        if beat.moment == BEFORE and text:
            self._calls.begin(call)
        elif beat.moment == TOOL and text:
            self._calls.end(evolve(call, began=me.heard_at or now, ended=now))
        elif beat.moment in (START, PROMPT, STOP, HALTED, END) and not activity.is_aside:
            self._calls.cancel(me.session, text)  # named only if the user has said no to it
            self._calls.end_all(me.session, now)
        if beat.moment in (START, PROMPT, TOOL):  # the next tool call cannot have begun earlier
            me.heard_at = now
        if checkout and me.name:
            ledger = await self._ledger(checkout)
            if beat.moment == TOOL and ledger.claim(me.name, activity.paths, now):
                await self._save(checkout)
        if beat.moment not in (START, PROMPT, BEFORE, TOOL, STOP):
            return None
        return self._duty(me, beat.moment, checkout if text or beat.moment != TOOL else "")

    def _duty(self, me: Agent, moment: str, checkout: str) -> GuardDuty | None:
        guarded = [each for each in self._ledgers if self._is_guarded(each, me)]
        colleagues = self._agents.colleagues(me)
        is_alone = not (checkout in guarded or colleagues or self._remote.get(me.name))
        if is_alone:
            has_news = any(self._untold_losses(me).values())
            return {"session": me.session, "look": [], "guarded": []} if has_news else None
        look = [checkout] if checkout in self._ledgers else []
        if look and moment == TOOL:  # wherever a colleague has changed a file of the same path
            mine = {edit.path for edit in self._ledgers[checkout].of(me.name)}
            look += [
                each
                for each in guarded
                if each != checkout and any(e.path in mine for e in self._ledgers[each].edits)
            ]
        return {"session": me.session, "look": look, "guarded": guarded}

    def _is_guarded(self, checkout: str, me: Agent) -> bool:
        """Whether another live agent works there."""
        authors = {edit.who for edit in self._ledgers.get(checkout, Ledger()).edits}
        others = (agent for agent in self._agents.live if agent is not me)
        return any(checkout == agent.checkout or agent.name in authors for agent in others)

    def _plan(self, look: BeginLook) -> LookPlan:
        ledger, me = self._ledgers.get(look.checkout, Ledger()), self._agents.of(look.session)
        calls = self._calls.since(ledger.scanned, look.checkout)
        commands = [call for call in calls if call.is_shell]
        is_shared = look.checkout == me.checkout and self._is_guarded(look.checkout, me)
        return {
            "edits": self._known(ledger, me),
            "scan": is_shared and any(c.ended < math.inf for c in commands),
            "is_busy": any(call.who not in ("", me.name) for call in commands),
            "since": min([ledger.scanned or self.scope.clock(), *(c.began for c in calls)]) - TICK,
            "root": ledger.root,
            "index": ledger.index,
        }

    async def _take_in(self, look: EndLook) -> Looked:
        ledger, me = self._ledgers.get(look.checkout, Ledger()), self._agents.of(look.session)
        before = evolve(ledger, scanned=max(ledger.scanned, look.scanned))
        if look.restored:
            ledger.restored(look.restored, look.findings, look.left_alone)
        calls = self._calls.since(ledger.scanned - TICK, look.checkout)
        losses = ledger.apply(
            look.findings,
            lambda found: running_at(calls, found["changed"], found["path"]),
            self.scope.clock(),
            os.urandom(4).hex()[:7],
        )
        ledger.root, ledger.index, ledger.scanned = look.root, look.index, before.scanned
        if ledger != before:
            await self._save(look.checkout)
        lost = (edit for loss in ledger.losses for edit in loss.edits)
        removed = (each for each in losses if each.by == me.session != "" and each.who != me.name)
        return {
            "edits": self._known(ledger, me),
            "keep": [edit.snapshot for edit in (*ledger.edits, *lost)],
            "notice": " ".join(map(notices.to_remover, removed)),
        }

    def _known(self, ledger: Ledger, me: Agent) -> list[KnownEdit]:
        others = {agent.name for agent in self._agents.live} - {me.name}
        return [
            {
                "path": edit.path,
                "who": edit.who,
                "is_own": edit.who == me.name,
                "is_foreign": edit.who in others,
                "stamp": edit.stamp,
                "staged": edit.staged,
                "tracked": edit.tracked,
                "base": edit.base,
                "snapshot": edit.snapshot,
                "since": edit.since,
                "marks": edit.marks,
            }
            for edit in ledger.edits
        ]

    def _refuse(self, call: RefuseCall) -> bool:
        me = self._agents.of(call.session)
        if call.overwrites is not None and me.warned.issuperset(call.overwrites):
            return False
        me.warned.update(call.overwrites or ())
        self._calls.cancel(call.session, call.text)
        return True

    def _untold_losses(self, me: Agent) -> dict[str, list[int]]:
        return {
            checkout: [at for at, e in enumerate(ledger.losses) if e.who == me.name and not e.told]
            for checkout, ledger in self._ledgers.items()
        }

    async def _notice(self, wanted: TakeEditNotice) -> str:
        me, sentences = self._agents.of(wanted.session), []
        for checkout, untold in self._untold_losses(me).items():
            losses = self._ledgers[checkout].losses
            for at in untold:
                sentences.append(notices.to_author(losses[at]))
                losses[at] = evolve(losses[at], told=True)
                await self._save(checkout)
        if me.name and not wanted.only_losses:
            sentences += notices.of_overlaps(me.untold(self._overlaps(me), self._paths(me)))
        return " ".join(sentences)

    def _paths(self, me: Agent) -> set[str]:
        return {edit.path for ledger in self._ledgers.values() for edit in ledger.of(me.name)}

    def _overlaps(self, me: Agent) -> list[Overlap]:
        mine, found = self._files(me), list[Overlap]()
        for other in (agent for agent in self._agents.live if agent is not me):
            found += overlaps(mine, self._files(other), other.name, is_local=True)
        for remote in self._remote.get(me.name, ()):
            found += overlaps(mine, remote.shared.files, remote.fingerprint, is_local=False)
        return found

    def _files(self, agent: Agent) -> list[ChangedFile]:
        return [
            ChangedFile(checkout, ledger.root, edit.path, edit.base, edit.marks, int(edit.since))
            for checkout, ledger in self._ledgers.items()
            for edit in ledger.of(agent.name)
            if edit.marks is not None and max(len(checkout), len(edit.path)) <= MAX_PATH
        ]

    def _shared(self, agent: Agent) -> SharedEdits:
        latest = sorted(self._files(agent), key=lambda file: file.since)[-MAX_SHARED:]
        return SharedEdits(agent.checkout[-MAX_PATH:], agent.branch[:MAX_PATH], tuple(latest))

    async def _ledger(self, checkout: str) -> Ledger:
        ledger = self._ledgers[checkout] = self._ledgers.pop(checkout, Ledger())
        for oldest in list(self._ledgers)[:-_MAX_CHECKOUTS]:
            del self._ledgers[oldest]
            await self._save(oldest)
        return ledger

    async def _save(self, checkout: str) -> None:
        await self.scope.transact(records.save, checkout, self._ledgers.get(checkout))
        self.scope.bell.ring()
