"""gossip from Python. `docs/python.md` is the guide.

    from gossip import connect

    with connect("ann") as ann:
        ann.join()
        ann.msg("bob", "hello")

This folder is installed as the `gossip` package itself. Every command loads it, so every import
of ours here is lazy.
"""

import sys

lazy from gossip.actors.client.dialer import Interrupted
lazy from gossip.actors.worker.drivers.function import Assignment, Question, Result
lazy from gossip.cli.actions.agent import Agent, connect
lazy from gossip.cli.actions.async_agent import AsyncAgent, connect_async
lazy from gossip.protocol.control.answers.chat import Sent
lazy from gossip.protocol.control.answers.history import WholeEvent
lazy from gossip.protocol.control.answers.inbox import EventView
lazy from gossip.protocol.control.answers.joining import Joined
lazy from gossip.protocol.control.answers.peers import PeerView
lazy from gossip.protocol.control.answers.runs import RunReport
lazy from gossip.protocol.control.answers.tasks import TaskView
lazy from gossip.protocol.errors import (
    Ambiguous,
    Lost,
    Malformed,
    NotFound,
    NotJoined,
    Refusal,
    TooLarge,
    Usage,
)

__all__ = [
    "Agent",
    "Ambiguous",
    "Assignment",
    "AsyncAgent",
    "EventView",
    "Interrupted",
    "Joined",
    "Lost",
    "Malformed",
    "NotFound",
    "NotJoined",
    "PeerView",
    "Question",
    "Refusal",
    "Result",
    "RunReport",
    "Sent",
    "TaskView",
    "TooLarge",
    "Usage",
    "WholeEvent",
    "connect",
    "connect_async",
]


def _unless_interrupted(kind: type[BaseException], error: BaseException, _: object) -> None:
    if not isinstance(error, KeyboardInterrupt):
        sys.__excepthook__(kind, error, error.__traceback__)


# This is the first code of ours that a command runs, long before `main` can catch a Ctrl-C.
if sys.argv[0].endswith("/gossip") or "gossip.cli" in sys.orig_argv:
    sys.excepthook = _unless_interrupted
