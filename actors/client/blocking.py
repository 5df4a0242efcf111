"""The blocking driver of a connection to the supervisor."""

import _socket as socket
import os
import time
lazy from collections.abc import Iterable, Iterator
lazy from contextlib import suppress
lazy from typing import Any

from gossip.actors.client.caller import of_shell
from gossip.actors.client.dialer import Dialer, WhenAbsent
from gossip.actors.client.home import default_home
from gossip.protocol.control.caller import Caller
from gossip.protocol.control.connection import END, Answer, Connection, Item, Outdated
from gossip.protocol.control.operation import Operation, Request, Stream, Upload
from gossip.protocol.errors import Absent, Lost, Malformed, StoreFailed, Unavailable, Unresponsive
from gossip.protocol.framing import frame
lazy from gossip.actors.client import launcher
lazy from gossip.protocol.control.operations.status import Ping, Stop

GLANCE, _PROBE = 5.0, 15.0  # seconds of silence before asking for a sign of life, and for that


class Client:
    """One connection, made on first use. Loans of mail and attending to a run last as long."""

    def __init__(
        self,
        home: str,
        caller: Caller | None = None,
        when_absent: WhenAbsent = WhenAbsent.START,
        parent: Dialer | None = None,
    ) -> None:
        self.home, self.caller = home, caller or Caller()
        self.dialer = Dialer(home, when_absent, parent)
        self.timeout: float | None = None  # for each read
        # A worker or a verifier holds results, which giving up would lose.
        self._outlasts_freeze = when_absent in (WhenAbsent.WAIT, WhenAbsent.RECOVER)
        self._socket: socket.socket | None = None
        self._connection = Connection()

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __del__(self) -> None:
        self.close()  # that of another thread, which its agent could not safely close

    def another(self) -> Client:
        return Client(self.home, self.caller, self.dialer.when_absent, self.dialer)

    def close(self) -> None:
        """The next call connects again."""
        if sock := self._socket:
            self.dialer.forget(sock)
            sock.close()
        self._socket, self._connection = None, Connection()

    def call[R](self, request: Operation[R]) -> R:
        tries = 0
        while True:
            try:
                self.begin(request, is_repeat=tries > 0)
                answer: R = self.finish()
                return answer
            except Outdated:
                self.replace_supervisor()
            except (Lost, StoreFailed, Unavailable) as error:
                time.sleep(self.dialer.pause_after(error, request, tries := tries + 1))

    def upload[R](self, request: Upload[R], chunks: Iterable[bytes]) -> R:
        self.begin(request)
        try:
            for chunk in chunks:
                if chunk and not self._send(frame(chunk)):
                    break  # refused part-way; the answer says why
            self._send(END)
            answer: R = self.finish()
            return answer
        except BaseException:
            self.close()
            raise

    def stream[T](self, request: Stream[T]) -> Iterator[T]:
        self.begin(request)
        connection = self._connection
        try:
            while isinstance(event := self._receive(), Item):
                yield event.value
                if connection is not self._connection:
                    raise Lost("another call has ended this stream")
        except Outdated:
            self.replace_supervisor()
            yield from self.stream(request)
        except BaseException:
            if connection is self._connection:
                self.close()
            raise

    def begin(self, request: Request, is_repeat: bool = False) -> None:
        """Half of a call, for a program that `select`s among several clients."""
        self.dialer.check()
        if self._connection.is_busy:  # a stream was left half read
            self.close()
        data = self._connection.handle_request(request, self.caller, is_repeat)
        if not self._socket or not self._send(data):  # an old connection may have gone stale
            self.close()
            self._socket = self.dialer.dial()
            self._send(self._connection.handle_request(request, self.caller, is_repeat))

    def finish(self) -> Any:
        return self._receive().value

    def fileno(self) -> int:
        assert self._socket
        return self._socket.fileno()

    def stop(self) -> bool:
        """Stop the supervisor and wait for it to end. Says whether there was one."""
        self.close()
        self._socket = self.dialer.try_dial()
        if not self._socket:
            return False
        with self, launcher.ending(self.home, self.dialer.supervisor):
            self._send(self._connection.handle_request(Stop(), self.caller))
        return True

    def replace_supervisor(self) -> None:
        """Commands that race to do this take turns, so that none stops the new one."""
        self.close()
        with launcher.starting(self.home):
            if self._is_outdated():
                launcher.note_replacement(self.home, self.dialer.supervisor)
                self.stop()
        if self.dialer.when_absent is not WhenAbsent.REFUSE:
            launcher.start(self.home).close()

    def _is_outdated(self) -> bool:
        self._socket = self.dialer.try_dial()
        with self:
            try:
                if self._socket and self._send(self._connection.handle_request(Ping(), Caller())):
                    self._receive()
            except (Outdated, Lost) as error:
                return isinstance(error, Outdated)
        return False

    def probe(self) -> None:
        """Raise `Unresponsive` if a supervisor is there, and does not answer."""
        with Client(self.home, self.caller, WhenAbsent.REFUSE, self.dialer) as probe:
            probe.timeout = _PROBE
            with suppress(Absent, Lost, Malformed, Outdated):  # each is a sign of life, or death
                probe.begin(Ping())
                probe.finish()

    def _on_silence(self) -> None:
        """A call may wait for long, but only on a supervisor that still answers others."""
        try:
            if self.timeout:
                raise Unresponsive(
                    f"the supervisor gave no answer in {self.timeout:g} s; "
                    "`gossip stop` ends one that has frozen"
                )
            self.probe()
        except BaseException:
            self.close()
            raise

    def _send(self, data: bytes) -> bool:
        assert self._socket
        timeout = self.timeout or (None if self._outlasts_freeze else GLANCE)
        unsent = memoryview(data)
        while unsent:
            try:
                if self._socket.gettimeout() != timeout:
                    self._socket.settimeout(timeout)
                unsent = unsent[self._socket.send(unsent) :]
            except TimeoutError:
                self._on_silence()
            except OSError:
                return False
        return True

    def _receive(self) -> Item | Answer:
        assert self._socket
        while not (event := self._connection.poll_event()):
            try:
                data = self._socket.recv(self._connection.wanted)
            except TimeoutError:
                self._on_silence()
                continue
            except OSError:
                data = b""
            except BaseException:  # a late answer must not be taken for the next call's
                self.close()
                raise
            if not data:
                self.close()
                raise self.dialer.lost()
            self._connection.handle_data(data)
        return event


def client_for(name: str | None, gossip: str | None, home: str | os.PathLike[str] = "") -> Client:
    """For a command or a script."""
    return Client(os.path.abspath(home) if home else default_home(), of_shell(name, gossip))
