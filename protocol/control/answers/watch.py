"""What the live screen is sent."""

from typing import NotRequired, TypedDict

from gossip.protocol.control.answers.inbox import EventView
from gossip.protocol.control.answers.peers import PeerView
from gossip.protocol.control.answers.runs import RunSummary, SubtaskView
from gossip.protocol.control.answers.tasks import TaskView
from gossip.protocol.control.answers.waiting import WaitingItem
from gossip.protocol.control.answers.wakes import WakeStatus


class LiveGossip(TypedDict):
    name: str
    hash: str
    members: list[str]


class LiveHealth(TypedDict):
    actors: int
    down: int
    restarts: int


class LiveTask(TaskView):
    owner: str
    run: str | None


class LiveRun(RunSummary):
    owner: str
    subtasks: list[SubtaskView]


class LiveMessage(EventView):
    receipts: NotRequired[dict[str, int]]  # addressees, by status


class Sections(TypedDict, total=False):
    """The first item has every section, and each later one has those that have changed."""

    me: str
    gossips: list[LiveGossip]
    gossip: LiveGossip | None
    waiting: list[WaitingItem]
    wakes: WakeStatus
    health: LiveHealth
    peers: list[PeerView]
    peer_count: int
    tasks: list[LiveTask]
    task_count: int
    runs: list[LiveRun]
    messages: list[LiveMessage]
