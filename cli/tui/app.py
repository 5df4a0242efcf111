"""The live screen's loop. News and keys change the state, and each change draws it once."""

import signal
from collections.abc import Awaitable, Callable, Mapping
from contextlib import aclosing
from functools import partial

import trio

from gossip.cli.commands import status
from gossip.cli.tui import feed, page, screen
from gossip.cli.tui.actions import Actions
from gossip.cli.tui.display import Display
from gossip.cli.tui.keyboard import Key
from gossip.cli.tui.page import Page
from gossip.cli.tui.rows import (
    Row,
)
from gossip.cli.tui.state import Prompt, State
from gossip.protocol.control.answers.watch import (
    Sections,
)
from gossip.protocol.control.caller import Caller
from gossip.protocol.control.operations.status import GetStatus
from gossip.protocol.control.operations.tasks import Move
from gossip.protocol.control.operations.wakes import GetWakes, PauseWakes
from gossip.protocol.errors import Refusal
from gossip.protocol.keys.identity import check_name

_FRAME = 1 / 60
_FAR = 10**9
_MOVES = frozendict(
    {  # rows and pages
        **dict.fromkeys(("up", "k"), (-1, 0)),
        **dict.fromkeys(("down", "j"), (1, 0)),
        **dict.fromkeys(("page-down", " "), (0, 1)),
        "page-up": (0, -1),
        "home": (-_FAR, 0),
        "end": (_FAR, 0),
    }
)
_VERBS: Mapping[str, Move] = frozendict({"a": "approve", "r": "revise", "c": "cancel"})
_ENDINGS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT


class App:
    def __init__(self, home: str, caller: Caller, gossip: str = "") -> None:
        """The person is who `--as` says or the OS user, and never an agent's session or project."""
        self.state = State()
        self.was_touched = self.was_signalled = False
        self._home, self._gossip = home, gossip
        self._caller = Caller(name=caller.name and check_name(caller.name), user=caller.user)
        self._changed, self._following = trio.Event(), trio.CancelScope()

    async def run(self) -> None:
        """Until the user quits."""
        watched = *_ENDINGS, signal.SIGWINCH, signal.SIGTSTP
        with trio.open_signal_receiver(*watched) as signals, Display() as display:
            async with trio.open_nursery() as self._nursery:
                self._nursery.start_soon(self._follow)
                self._nursery.start_soon(self._draw, display)
                self._nursery.start_soon(self._read_keys, display)
                async for number in signals:
                    if number in _ENDINGS:
                        self.was_signalled = True
                        self._quit()
                    elif number == signal.SIGTSTP:
                        display.suspend()
                    display.forget()
                    self._changed.set()

    def tell(self, words: str, is_complaint: bool = False) -> None:
        self.state.notice, self.state.is_complaint = words, is_complaint
        self._changed.set()

    def _quit(self) -> None:
        self._nursery.cancel_scope.cancel()

    async def _follow(self) -> None:
        while True:
            with trio.CancelScope() as self._following:
                await feed.follow(self._home, self._caller, self._gossip, self._hear)

    def _hear(self, changed: Sections, trouble: str) -> None:
        state = self.state
        if self._following.cancel_called or (not changed and trouble == state.world["trouble"]):
            return
        state.world["trouble"] = trouble
        state.hear(changed)
        self._changed.set()

    def _freshen_page(self) -> None:
        """An open page follows its item, but holds still while the user replies to it."""
        opened = self.state.page
        if opened and opened.row and not self.state.prompt:
            if (now := self.state.latest(opened.row)) and now.item != opened.asked_for:
                opened.asked_for = now.item
                self._start(partial(self._reopen, opened, now))

    async def _draw(self, display: Display) -> None:
        while True:
            self._changed = trio.Event()
            self._freshen_page()
            display.show(screen.draw(self.state, *display.size()))
            if self.state.should_ring:
                self.state.should_ring = False
                display.ring()
            await trio.sleep(_FRAME)
            with trio.move_on_after(60) as minute:
                await self._changed.wait()
            if minute.cancelled_caught:
                self.state.refresh_ages()

    async def _read_keys(self, display: Display) -> None:
        async with aclosing(display.keys()) as keys:
            async for key in keys:
                self.was_touched = True
                self.tell("")
                if key.name == "ctrl-l":
                    display.forget()
                try:
                    self._press(key)
                except Refusal as refusal:
                    self.tell(str(refusal), is_complaint=True)
        self._quit()

    def _press(self, key: Key) -> None:
        state, name = self.state, key.name
        if state.prompt:
            self._reply(state.prompt, key)
        elif name in _MOVES:
            (state.page or state.focus).move(*_MOVES[name])
        elif name in _VERBS:
            state.prompt = self._actions().judge(state.selected, _VERBS[name])
        elif name == "m":
            state.prompt = self._actions().message(state.selected)
        elif name == "b":
            state.prompt = self._actions().broadcast()
        elif name == "p":
            self._start(self._pause)
        elif name in ("q", "ctrl-d"):
            self._quit()
        else:
            self._navigate(name)

    def _navigate(self, name: str) -> None:
        state = self.state
        match name:
            case "?":
                state.page = Page(page.of_keys())
            case "h":
                self._start(self._open_actors)
            case "esc" | "enter" | "backspace" if state.page:
                state.page = None
            case "esc":
                state.is_zoomed = False
                state.focus.release()
            case "enter" if row := state.selected:
                self._start(partial(self._open, row))
            case "tab" | "shift-tab":
                state.page = None
                state.turn(1 if name == "tab" else -1)
            case "z":
                state.is_zoomed = not state.is_zoomed
            case "g" | "right" | "left":
                self._switch(-1 if name == "left" else 1)

    def _reply(self, prompt: Prompt, key: Key) -> None:
        if prompt.is_yes_or_no or key.name == "esc":
            self.state.prompt = None
            if key.name in ("y", "Y"):
                self._start(partial(self._carry_out, prompt))
        elif key.name == "enter" and prompt.typed.strip():
            self.state.prompt = None
            self._start(partial(self._carry_out, prompt))
        elif key.typed:
            prompt.insert(key.typed)
        else:
            prompt.edit(key.name)

    def _switch(self, step: int) -> None:
        gossips, current = self.state.world["gossips"], self.state.world["gossip"]
        if len(gossips) < 2:
            raise Refusal("there is no other gossip here")
        at = gossips.index(current) if current in gossips else 0
        self.state.switch(chosen := gossips[(at + step) % len(gossips)])
        self._gossip = chosen["hash"]
        self._following.cancel()

    def _actions(self) -> Actions:
        return Actions(self._home, self.state.world)

    def _start(self, job: Callable[[], Awaitable[None]]) -> None:
        """Whatever asks the supervisor runs aside, so that keys never wait for it."""

        async def run() -> None:
            try:
                await job()
            except Refusal as refusal:
                self.tell(str(refusal), is_complaint=True)
            self._changed.set()

        self._nursery.start_soon(run)

    async def _carry_out(self, prompt: Prompt) -> None:
        try:
            self.tell(await prompt.then(prompt.typed))
        except Refusal:
            if prompt.typed and not self.state.prompt:
                self.state.prompt = prompt  # what was typed is not lost
            raise

    async def _open(self, row: Row) -> None:
        self.state.page = Page(await self._actions().open(row), row)

    async def _reopen(self, opened: Page, row: Row) -> None:
        opened.refill(await self._actions().open(row), row)

    async def _open_actors(self) -> None:
        tree = status.with_tree(await feed.call(self._home, Caller(), GetStatus()))
        self.state.page = Page(page.of_actors(tree))

    async def _pause(self) -> None:
        paused = not (await feed.call(self._home, Caller(), GetWakes()))["paused"]
        await feed.call(self._home, Caller(), PauseWakes(paused=paused))
        self.tell("wakes are paused: mail still arrives; p resumes" if paused else "wakes resume")
