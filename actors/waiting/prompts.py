"""The prompts actor: which harness sessions have stopped to ask the person something."""

from attrs import field, frozen
from trio import Event

from gossip.actors.edits.agents import session_key
from gossip.actors.runtime.mailbox import Request
from gossip.actors.scopes.scopes import Home, ScopedActor
from gossip.actors.sessions.sessions import Holders, Sessions
from gossip.actors.sessions.waker import Asking, Waker
from gossip.protocol.control.hooks import ANSWERED, BEFORE, COMPACTED, END, TOOL
from gossip.protocol.control.operations.edits import Activity
from gossip.protocol.control.operations.wakes import Beat, Prompt
from gossip.protocol.keys.identity import name_from
from gossip.protocol.shared.waiting import PERMISSION, QUESTION, Item, id_of

_MAX_OPEN = 200


@frozen(eq=False)
class Shown:
    item: Item
    prompt: Prompt
    name: str  # empty if the session has not joined
    settled: Event = field(factory=Event)


@frozen(eq=False)
class Open(Request[Shown | None]):
    """Unless it `is_new`, this only finds the prompt."""

    beat: Beat
    prompt: Prompt
    is_new: bool


@frozen
class Close:
    beat: Beat
    prompt: Prompt


@frozen(eq=False)
class Moved(Request[None]):
    """Another hook has run, which may mean that the prompt has gone."""

    beat: Beat
    activity: Activity


@frozen(eq=False)
class ListPrompts(Request[list[Item]]):
    pass


type _Message = Open | Close | Moved | ListPrompts


class Prompts(ScopedActor[Home, _Message]):
    name = "prompts"

    def __init__(self, home: Home) -> None:
        super().__init__(home)
        self._shown: dict[str, Shown] = {}  # by session, which shows one at a time

    async def handle(self, message: _Message) -> None:
        match message:
            case Open(beat, prompt, is_new):
                if is_new:
                    await self._open(beat, prompt)
                message.reply.give(self._find(beat, prompt))
            case Close(beat, prompt) if self._find(beat, prompt):
                self._close(session_key(beat))
            case Moved(beat, activity):
                shown = self._shown.get(session_key(beat))
                if shown and _settles(shown.prompt, beat.moment, activity):
                    self._close(session_key(beat))
                message.reply.give(None)
            case ListPrompts():
                message.reply.give([shown.item for shown in self._shown.values()])

    def _find(self, beat: Beat, prompt: Prompt) -> Shown | None:
        shown = self._shown.get(session_key(beat))
        return shown if shown and shown.prompt.since == prompt.since else None

    async def _open(self, beat: Beat, prompt: Prompt) -> None:
        session, holders = session_key(beat), await self.scope.address(Sessions).ask(Holders())
        name = next((name for name, each in holders.items() if session_key(each) == session), "")
        for old in {*list(self._shown)[:-_MAX_OPEN], session} & self._shown.keys():
            self._close(old)
        item = Item(
            id_of(session, prompt.since),
            QUESTION if prompt.is_question else PERMISSION,
            name or name_from(f"{beat.harness}-{beat.folder.rpartition('/')[2]}", beat.harness),
            prompt.since,
            prompt.text,
            f"Answer it in {prompt.title}, in {beat.folder}.",
        )
        self._shown[session] = shown = Shown(item, prompt, name)
        self._announce(shown, True)

    def _close(self, session: str) -> None:
        shown = self._shown.pop(session)
        shown.settled.set()
        self._announce(shown, False)

    def _announce(self, shown: Shown, is_asking: bool) -> None:
        if shown.name:
            self.scope.address(Waker).offer(Asking(shown.name, is_asking))
        self.scope.bell.ring()


def _settles(prompt: Prompt, moment: str, activity: Activity) -> bool:
    """Tool calls run side by side, and subagents do too, so not every hook is a sign."""
    if moment in (ANSWERED, END):
        return True
    if prompt.is_watched or moment == COMPACTED:
        return False
    if moment == TOOL and prompt.command:
        return activity.command in ("", prompt.command) and not activity.paths
    return moment != BEFORE or not prompt.is_question
