"""All that the screen shows: what the supervisor has sent, and where the user is in it."""

from collections.abc import Awaitable, Callable, Mapping

from attrs import define

from gossip.cli.tui import listings
from gossip.cli.tui.page import Page
from gossip.cli.tui.pane import Json, Pane, Row

type Reply = Callable[[str], Awaitable[str]]

# Each pane's listing, and the sections that it is made from.
_SOURCES = (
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
        self.world: Json = {"trouble": "", "gossips": [], "gossip": None}
        self.peers = Pane("Peers", *listings.PEERS)
        self.plans = Pane("Plans", *listings.PLANS)
        self.tasks = Pane("Tasks", *listings.TASKS)
        self.messages = Pane("Messages", *listings.MESSAGES)
        self.panes = [self.peers, self.plans, self.tasks, self.messages]
        self.focus = self.peers
        self.is_zoomed = False
        self.page: Page | None = None
        self.prompt: Prompt | None = None
        self.notice, self.is_complaint = "", False

    @property
    def selected(self) -> Row | None:
        if self.page:
            return self.page.row
        return self.focus.selected if self.world["gossip"] else None

    def hear(self, news: Mapping[str, object]) -> None:
        self.world |= news
        for pane, (listing, sections) in zip(self.panes, _SOURCES, strict=True):
            if sections & news.keys():
                pane.fill(listing(self.world))

    def switch(self, gossip: Json) -> None:
        """At once, so that the very next key acts in the new gossip and on nothing of the old."""
        self.page = None
        self.hear({"gossip": gossip, "peers": [], "runs": [], "tasks": [], "messages": []})
        for pane in self.panes:
            pane.release()

    def refresh_ages(self) -> None:
        self.tasks.fill(listings.tasks(self.world))

    def turn(self, step: int) -> None:
        self.focus = self.panes[(self.panes.index(self.focus) + step) % len(self.panes)]

    def latest(self, row: Row) -> Row | None:
        """The same row as it is now."""
        rows = (now for pane in self.panes for now in pane.listing.rows)
        return next((now for now in rows if (now.kind, now.key) == (row.kind, row.key)), None)
