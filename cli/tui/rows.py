"""What the screen knows, and the rows that are made of it."""

from collections.abc import Sequence
from typing import TypedDict

from attrs import frozen

from gossip.cli.tui.cells import Line
from gossip.protocol.control.answers.peers import PeerView
from gossip.protocol.control.answers.runs import SubtaskView
from gossip.protocol.control.answers.waiting import WaitingItem
from gossip.protocol.control.answers.wakes import WakeStatus
from gossip.protocol.control.answers.watch import (
    LiveGossip,
    LiveHealth,
    LiveMessage,
    LiveRun,
    LiveTask,
)


class World(TypedDict):
    """The latest of each of the `Sections` that the supervisor sends."""

    trouble: str  # why none is coming
    me: str
    gossips: list[LiveGossip]
    gossip: LiveGossip | None
    waiting: list[WaitingItem]
    wakes: WakeStatus
    health: LiveHealth  # of no actors, until the first news
    peers: list[PeerView]
    peer_count: int
    tasks: list[LiveTask]
    task_count: int
    runs: list[LiveRun]
    messages: list[LiveMessage]


def empty_world() -> World:
    return World(
        trouble="",
        me="",
        gossips=[],
        gossip=None,
        waiting=[],
        wakes={"paused": False, "sessions": []},
        health={"actors": 0, "down": 0, "restarts": 0},
        peers=[],
        peer_count=0,
        tasks=[],
        task_count=0,
        runs=[],
        messages=[],
    )


@frozen
class _Row[T]:
    key: str
    item: T
    cells: Sequence[Line]  # a row with one cell spans the columns


class WaitingRow(_Row[WaitingItem]): ...


class PeerRow(_Row[PeerView]): ...


class RunRow(_Row[LiveRun]): ...


@frozen
class SubtaskRow(_Row[SubtaskView]):
    run: LiveRun


class TaskRow(_Row[LiveTask]): ...


class MessageRow(_Row[LiveMessage]): ...


type Row = WaitingRow | PeerRow | RunRow | SubtaskRow | TaskRow | MessageRow
