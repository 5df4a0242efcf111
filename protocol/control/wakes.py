"""What an agent is told of its mail, and how often peers may make it take a turn.

A notice is made of numbers, the labels here and the agent's own name: never a peer's words.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from enum import Enum

from attrs import define, field, frozen, validators

from gossip.protocol.control.hooks import MARK
lazy from gossip.protocol.text import counted

HOLDS = "holds"  # the subject of the register that holds a member's `Holds`


class Lane(Enum):
    """Each has its own budget, so that chatter cannot crowd out work."""

    CHAT = "chat"
    TASKS = "tasks"


@frozen
class Sort:
    """One sort of mail. With no lane it waits for the agent's next turn."""

    label: str
    lane: Lane | None = None
    wakes: bool = True  # if not, it only reaches an agent that is already working


@frozen
class Pile:
    """A member's unread events of one sort from one author."""

    member: int
    author: bytes
    sort: Sort
    count: int
    newest: int


@frozen
class WakeSettings:
    """Wakes between two prompts of the user. The figures are guesses at a long, useful exchange."""

    chat_wakes_per_sender: int = field(default=12, validator=validators.ge(0))
    chat_wakes: int = field(default=40, validator=validators.ge(0))
    task_wakes_per_sender: int = field(default=100, validator=validators.ge(0))
    task_wakes: int = field(default=200, validator=validators.ge(0))

    def limits(self, lane: Lane) -> tuple[int, int]:
        if lane is Lane.CHAT:
            return self.chat_wakes_per_sender, self.chat_wakes
        return self.task_wakes_per_sender, self.task_wakes


@frozen
class Holds:
    """Whose mail will not wake a member just now."""

    everyone: tuple[Lane, ...] = ()
    senders: tuple[tuple[bytes, Lane], ...] = ()

    def cover(self, author: bytes, lane: Lane) -> bool:
        return lane in self.everyone or (author, lane) in self.senders


@define
class Attention:
    """What one agent has been told, and what that has cost since its user last spoke."""

    settings: WakeSettings
    paused: bool = False
    _told: dict[tuple[int, bytes, Sort], int] = field(factory=dict)
    _by_sender: Counter[tuple[bytes, Lane]] = field(factory=Counter)
    _by_lane: Counter[Lane] = field(factory=Counter)

    @property
    def holds(self) -> Holds:
        limits = self.settings.limits
        return Holds(
            tuple(
                lane
                for lane in Lane
                if self.paused or not limits(lane)[0] or self._by_lane[lane] >= limits(lane)[1]
            ),
            tuple(key for key, spent in self._by_sender.items() if spent >= limits(key[1])[0]),
        )

    def untold(self, piles: Iterable[Pile]) -> list[Pile]:
        return [p for p in piles if p.newest > self._told.get((p.member, p.author, p.sort), 0)]

    def held(self, piles: Iterable[Pile]) -> list[Pile]:
        holds = self.holds
        return [p for p in self.untold(piles) if p.sort.lane and holds.cover(p.author, p.sort.lane)]

    def interrupt(self, piles: list[Pile], working: bool) -> bool:
        """Whether this mail earns a notice that the user did not ask for. If so, it is paid for."""
        holds = self.holds
        payers = {
            (pile.author, lane)
            for pile in self.untold(piles)
            if (lane := pile.sort.lane) and (working or pile.sort.wakes)
            if not holds.cover(pile.author, lane)
        }
        if payers:
            self._by_sender.update(payers)
            self._by_lane.update({lane for _, lane in payers})
            self.tell(piles)
        return bool(payers)

    def tell(self, piles: Iterable[Pile]) -> None:
        """`piles` is all that is unread."""
        self._told = {(pile.member, pile.author, pile.sort): pile.newest for pile in piles}

    def refill(self) -> None:
        self._by_sender.clear()
        self._by_lane.clear()


def counts(piles: Iterable[Pile]) -> dict[str, int]:
    """By label, with what needs action first."""
    found = Counter[str]()
    for pile in sorted(piles, key=lambda p: (p.sort.lane is not Lane.TASKS, not p.sort.lane)):
        found[pile.sort.label] += pile.count
    return dict(found)


def notice(unread: Mapping[str, int], name: str, open_tasks: int = 0, named: bool = False) -> str:
    """One line, or nothing. An agent whose commands cannot tell who it is must be `named`."""
    if not unread and not open_tasks:
        return ""
    option = f" --as {name}" if named else ""
    listed = ", ".join(counted(count, label) for label, count in unread.items())
    sentences = (
        unread and f"Unread for {name}: {listed}.",
        unread and f"Call gossip's inbox tool, or run `gossip inbox{option}`.",
        open_tasks
        and f"{name} has {counted(open_tasks, 'open task')}: `gossip task list{option}`.",
    )
    return " ".join([MARK, *(sentence for sentence in sentences if sentence)])
