"""Events: messages, the legs of tasks, posts and notices."""

from typing import NotRequired, final

from gossip.protocol.control.answers.parts import From, PartsView, Waited


class EventView(From, PartsView):
    id: str
    kind: str
    fingerprint: str
    to: str | None
    gossip: str
    time: float
    task: str | None
    verb: NotRequired[str]  # of a task's leg
    state: NotRequired[str]  # of its task, if the worker's side sent it
    ended: NotRequired[bool]  # its task is over by now, so it asks for nothing
    post: NotRequired[str]  # a post's kind
    resolves: NotRequired[str | None]


@final
class Mail(Waited):
    events: list[EventView]
    remaining: int
