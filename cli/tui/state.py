"""All that the screen shows: what the supervisor has sent, and where the user is in it."""

from collections.abc import Awaitable, Callable

from attrs import define

from gossip.cli.tui import listings
from gossip.cli.tui.page import Page
from gossip.cli.tui.pane import Pane
from gossip.cli.tui.rows import (
    Row,
    empty_world,
)
from gossip.protocol.control.answers.watch import (
    LiveGossip,
    Sections,
)

type Reply = Callable[[str], Awaitable[str]]

# Each pane's listing, and the sections that it is made from.
_SOURCES = (
    (listings.waiting, {"waiting"}),
    (listings.peers, {"peers", "peer_count", "wakes", "tasks"}),
    (listings.plans, {"runs"}),
    (listings.tasks, {"tasks", "task_count"}),
    (listings.messages, {"messages", "peers"}),
)


@define
class Prompt:
    """A question at the foot of the screen. `then` gets the reply, and says what it did."""

    label: str
    then: Reply
    is_yes_or_no: bool = False
    typed: str = ""
    at: int = 0

    def edit(self, key: str) -> None:
        before, after = self.typed[: self.at], self.typed[self.at :]
        match key:
            case "backspace":
                before = before[:-1]
            case "delete":
                after = after[1:]
            case "left":
                before, after = before[:-1], before[-1:] + after
            case "right":
                before, after = before + after[:1], after[1:]
            case "home" | "ctrl-a":
                before, after = "", self.typed
            case "end" | "ctrl-e":
                before, after = self.typed, ""
            case "ctrl-u":
                before = ""
            case "ctrl-w":
                before = before[: before.rstrip().rfind(" ") + 1]
        self.typed, self.at = before + after, len(before)

    def insert(self, words: str) -> None:
        self.typed = self.typed[: self.at] + words + self.typed[self.at :]
        self.at += len(words)


class State:
    def __init__(self) -> None:
        self.world = empty_world()
        self.waiting = Pane("Waiting", *listings.WAITING, fills=False)
        self.peers = Pane("Peers", *listings.PEERS)
        self.plans = Pane("Runs", *listings.PLANS)
        self.tasks = Pane("Tasks", *listings.TASKS)
        self.messages = Pane("Messages", *listings.MESSAGES)
        self.panes = [self.waiting, self.peers, self.plans, self.tasks, self.messages]
        self.focus = self.peers
        self.is_zoomed = self.should_ring = False
        self.page: Page | None = None
        self.prompt: Prompt | None = None
        self.notice, self.is_complaint = "", False

    @property
    def selected(self) -> Row | None:
        if self.page:
            return self.page.row
        return (self.focus if self.world["gossip"] else self.waiting).selected

    def hear(self, news: Sections) -> None:
        if not self.world["health"][
            "actors"
        ]:  # later news must not move the focus from under a key
            self.focus = self.waiting if news.get("waiting") else self.focus
        elif {item["id"] for item in news.get("waiting", ())} - self._waiting_ids():
            self.should_ring = True
        self.world = {**self.world, **news}
        for pane, (listing, sections) in zip(self.panes, _SOURCES, strict=True):
            if sections & news.keys():
                pane.fill(listing(self.world))

    def _waiting_ids(self) -> set[str]:
        return {item["id"] for item in self.world["waiting"]}

    def switch(self, gossip: LiveGossip) -> None:
        """At once, so that the very next key acts in the new gossip and on nothing of the old."""
        self.page = None
        self.hear({"gossip": gossip, "peers": [], "runs": [], "tasks": [], "messages": []})
        for pane in self.panes:
            pane.release()

    def refresh_ages(self) -> None:
        self.waiting.fill(listings.waiting(self.world))
        self.tasks.fill(listings.tasks(self.world))

    def turn(self, step: int) -> None:
        self.focus = self.panes[(self.panes.index(self.focus) + step) % len(self.panes)]

    def latest(self, row: Row) -> Row | None:
        """The same row as it is now."""
        rows = (now for pane in self.panes for now in pane.listing.rows)
        return next((now for now in rows if (type(now), now.key) == (type(row), row.key)), None)
