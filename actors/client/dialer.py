"""Getting a socket to a home's supervisor, whether it is up, crashed, stopped or being replaced."""

import _socket as socket
import os
import time
from _thread import allocate_lock
lazy from collections.abc import Callable
lazy from contextlib import suppress

from gossip.actors.client.home import connect, pid_of
from gossip.protocol.control.connection import Outdated
from gossip.protocol.control.wire import SOCKET
from gossip.protocol.errors import Absent, Lost, Refusal
lazy from gossip.actors.client import launcher
lazy from gossip.protocol.control.operation import Request

TYPE_CHECKING = False
if TYPE_CHECKING:
    from enum import Enum
else:  # only mypy needs it, and loading it would slow every command by a tenth
    Enum = object

_RETRY_PAUSE = 1.0
_POLL = 0.1
_HANDOVER = 2.0  # an upgrade stops one supervisor, and only then begins to start the next
_TRIES = 3  # one that is dying may take another connection, and drop that too
_STOPPED = (
    "The supervisor has stopped, and this command waits for it. "
    "`gossip status` starts it again, and Ctrl-C ends this command."
)
_BACK = "The supervisor is running again."


class WhenAbsent(Enum):
    """What a client does if no supervisor is running."""

    START = "start"
    REFUSE = "refuse"
    RECOVER = "recover"  # start it after a crash, and refuse after `gossip stop`
    WAIT = "wait"  # start it after a crash, and after `gossip stop` wait for another to start it


class Interrupted(Exception):
    """Not a `Refusal`, so that nothing mistakes it for a restart and tries again."""


class Dialer:
    """Each client has one. Interrupting it ends the calls of that client and of its offspring."""

    def __init__(self, home: str, when_absent: WhenAbsent, parent: Dialer | None = None) -> None:
        self.home, self.when_absent = home, when_absent
        self._lineage: list[Dialer] = [self, *(parent._lineage if parent else ())]
        self._sockets: set[socket.socket] = set()
        self._is_interrupted = False
        self.supervisor = 0  # the pid of the one last reached, if it can be seen from here
        # Of a lineage, only the first tells its user of a wait, so that it is said once.
        self.tell: Callable[[str], None] = lambda words: None
        self._is_absent, self._noting = False, allocate_lock()

    def try_dial(self) -> socket.socket | None:
        """Never waits."""
        self.check()
        sock = connect(self.home)
        return sock and self._track(sock)

    def dial(self) -> socket.socket:
        last_seen = time.monotonic()
        while not (sock := self.try_dial()):
            if self.when_absent is WhenAbsent.REFUSE:
                raise Absent("no supervisor is running; start one with `gossip run`")
            if self.when_absent is WhenAbsent.START or self._has_crashed():
                return self._track(launcher.start(self.home))
            if self.when_absent is WhenAbsent.RECOVER and not os.path.isdir(self.home):
                raise Absent("the supervisor was stopped, and its folder is gone")
            if launcher.is_held(self.home):
                last_seen = time.monotonic()
            elif (
                self.when_absent is WhenAbsent.RECOVER and time.monotonic() > last_seen + _HANDOVER
            ):
                with launcher.starting(self.home):  # waits for any command that is starting one
                    if not launcher.is_held(self.home):
                        raise Absent("the supervisor was stopped")
            elif self.when_absent is WhenAbsent.WAIT:
                self._lineage[-1]._note(is_absent=True)
            time.sleep(_POLL)
        return sock

    def forget(self, sock: socket.socket) -> None:
        for dialer in self._lineage:
            dialer._sockets.discard(sock)

    def interrupt(self) -> None:
        """From any thread, and for good. The supervisor ends the waits, and any loan of mail."""
        self._is_interrupted = True
        for sock in list(self._sockets):
            with suppress(OSError):
                sock.shutdown(socket.SHUT_RDWR)

    def check(self) -> None:
        if any(dialer._is_interrupted for dialer in self._lineage):
            raise Interrupted("this agent has been closed")

    def lost(self) -> Lost | Outdated:
        """The error for a connection that has ended under a call."""
        self.check()
        if launcher.was_replaced(self.home, self.supervisor):
            return Outdated("the supervisor was replaced by a newer one; run this again")
        return Lost(
            "the supervisor stopped before it answered; "
            "before sending again, see `gossip history` for what it took"
        )

    def pause_after(self, error: Refusal, request: Request, tries: int) -> float:
        """The seconds until a failed request is sent again. If it may not be, the error is raised.

        A worker must not lose its result, so it keeps trying, even through a full disk.
        """
        is_patient = self.when_absent in (WhenAbsent.RECOVER, WhenAbsent.WAIT)
        is_lost = isinstance(error, Lost)
        if not request.repeatable or not (is_patient or (is_lost and tries < _TRIES)):
            raise error
        return 0 if is_lost else _RETRY_PAUSE

    def _note(self, is_absent: bool) -> None:
        with self._noting:
            if is_absent != self._is_absent:
                self._is_absent = is_absent
                self.tell(_STOPPED if is_absent else _BACK)

    def _track(self, sock: socket.socket) -> socket.socket:
        self._lineage[-1]._note(is_absent=False)
        self.supervisor = pid_of(sock)
        for dialer in self._lineage:
            dialer._sockets.add(sock)
        try:
            self.check()  # an interrupt may have come just too early to see this socket
        except Interrupted:
            self.forget(sock)
            sock.close()
            raise
        return sock

    def _has_crashed(self) -> bool:
        """Only a crash leaves the socket behind."""
        return os.path.lexists(os.path.join(self.home, SOCKET)) and not launcher.is_held(self.home)
