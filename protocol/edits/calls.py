"""Which tool calls ran when.

An edit tool names its file. A shell command does not, so a change belongs to the call that was
running when the file system says that it was made. That holds however late someone looks, so an
agent that is alone needs no look at all. A change made outside every call is the user's own.
"""

import math
import re
from collections import deque

from attrs import define, field

MAX_CALLS = 2000
TICK = 0.02  # a file's time comes from a coarser clock than ours


@define(eq=False)
class ToolCall:
    session: str
    who: str  # empty while the session has no identity
    checkout: str
    is_shell: bool
    text: str  # the command, or the paths
    began: float
    ended: float = math.inf

    def names(self, path: str) -> bool:
        name = path.rpartition("/")[2]
        return name in self.text and bool(
            re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w.-])", self.text)
        )


@define
class Calls:
    _ended: deque[ToolCall] = field(factory=lambda: deque(maxlen=MAX_CALLS))  # oldest first
    _running: deque[ToolCall] = field(factory=lambda: deque(maxlen=MAX_CALLS))

    def begin(self, call: ToolCall) -> None:
        self._running.append(call)

    def end(self, call: ToolCall) -> None:
        """`call` stands in, if no hook ran before the tool."""
        ended = self.cancel(call.session, call.text) or call
        ended.ended, ended.who = call.ended, call.who
        self._ended.append(ended)

    def cancel(self, session: str, text: str) -> ToolCall | None:
        for call in reversed(self._running):
            if (call.session, call.text) == (session, text):
                self._running.remove(call)
                return call
        return None

    def end_all(self, session: str, now: float) -> None:
        """No hook follows a call that was denied or interrupted."""
        for call in [call for call in self._running if call.session == session]:
            self._running.remove(call)
            call.ended = now
            self._ended.append(call)

    def name(self, session: str, who: str) -> None:
        """What a session did before it joined is its own too."""
        for call in (*self._ended, *self._running):
            if call.session == session and not call.who:
                call.who = who

    def since(self, time: float, checkout: str) -> list[ToolCall]:
        """Those that may have changed a checkout since then."""
        found = [call for call in self._ended if call.ended > time] + [*self._running]
        return [call for call in found if call.checkout == checkout or call.names(checkout)]


def running_at(calls: list[ToolCall], time: float, path: str) -> list[ToolCall]:
    """Those that may have changed a file, likeliest last: it names the file, or began last."""
    found = [
        c for c in calls if c.began - TICK <= time <= c.ended and (c.is_shell or c.names(path))
    ]
    return sorted(found, key=lambda call: (call.names(path), call.began <= time, call.began))
