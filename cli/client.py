"""A blocking client of the control socket. It starts the supervisor when there is none."""

import json
import socket
lazy from collections.abc import Iterable, Iterator
lazy from contextlib import suppress
lazy from typing import Any

from gossip.cli.home import connect
from gossip.protocol.control import CHUNK, MAX_FRAME, VERSION
from gossip.protocol.errors import Refusal
from gossip.protocol.framing import Deframer, frame
lazy from gossip.cli.launcher import ending, start


class Lost(Refusal):
    """The supervisor went away. The request may or may not have been carried out."""


class Absent(Refusal):
    """No supervisor is running, and this client was told not to start one."""


class Client:
    def __init__(self, home: str, caller: dict[str, Any], start: bool = True) -> None:
        self.home, self.caller, self.start = home, caller, start
        self.timeout: float | None = None  # for each read
        self._socket: socket.socket | None = None
        self._frames = Deframer(4 * MAX_FRAME)

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Ends any loan of mail. The next call connects again."""
        if self._socket:
            self._socket.close()
        self._socket, self._frames = None, Deframer(4 * MAX_FRAME)

    def interrupt(self) -> None:
        """From another thread: make a call that is waiting raise `Lost`."""
        if sock := self._socket:
            try:  # noqa: SIM105
                sock.shutdown(socket.SHUT_RDWR)
            except OSError:
                pass

    def call(self, op: str, /, **args: object) -> Any:
        self._request(op, args)
        answer = json.loads(self._receive())
        if answer.get("outdated"):
            self.stop()
            return self.call(op, **args)
        return self._result(answer)

    def begin(self, op: str, /, **args: object) -> None:
        """Half of a call, for a program that `select`s among several clients."""
        self._request(op, args)

    def finish(self) -> Any:
        return self._result(json.loads(self._receive()))

    def fileno(self) -> int:
        assert self._socket
        return self._socket.fileno()

    def insist(self, op: str, /, **args: object) -> Any:
        """A call that is safe to repeat, and so survives the supervisor's death."""
        for _ in range(2):  # one that is dying may take another connection, and drop that too
            try:
                return self.call(op, **args)
            except Lost:
                continue
        return self.call(op, **args)

    def upload(self, op: str, chunks: Iterable[bytes], /, **args: object) -> Any:
        self._request(op, args, upload=True)
        try:
            for chunk in chunks:
                if chunk and not self._send(chunk):
                    break  # refused part-way; the answer says why
            self._send(b"")
            return self.finish()
        except BaseException:
            self.close()
            raise

    def download(self, op: str, /, **args: object) -> Iterator[bytes]:
        self._request(op, args, download=True)
        try:
            while chunk := self._receive():
                yield chunk
            answer = json.loads(self._receive())
        except BaseException:
            self.close()
            raise
        if answer.get("outdated"):
            self.stop()
            yield from self.download(op, **args)
        else:
            self._result(answer)

    def stop(self) -> bool:
        """Stop the supervisor and wait for it to end. Says whether there was one."""
        self.close()
        self._socket = connect(self.home)
        if not self._socket:
            return False
        with ending(self.home), suppress(Lost):
            self._request("stop", {})
            self._receive()
        self.close()
        return True

    def _request(self, op: str, args: dict[str, object], **streams: bool) -> None:
        request = {"op": op, "args": args, "caller": self.caller, "version": VERSION}
        try:
            body = json.dumps(request | streams, ensure_ascii=False).encode()
        except UnicodeEncodeError:
            raise Refusal("an argument is not valid UTF-8") from None
        if len(body) > MAX_FRAME:
            raise Refusal(f"the request is too large: the limit is {MAX_FRAME >> 20} MiB")
        if not self._socket or not self._send(body):  # an old connection may have gone stale
            self._connect()
            self._send(body)

    def _connect(self) -> None:
        self.close()
        self._socket = connect(self.home)
        if not self._socket:
            if not self.start:
                raise Absent("no supervisor is running; start one with `gossip run`")
            self._socket = start(self.home)
        self._socket.settimeout(self.timeout)

    def _send(self, body: bytes) -> bool:
        assert self._socket
        try:
            self._socket.sendall(frame(body))
        except OSError:
            return False
        return True

    def _receive(self) -> bytes:
        assert self._socket
        while (body := self._frames.pop()) is None:
            try:
                data = self._socket.recv(min(max(self._frames.missing, 64 << 10), CHUNK))
            except OSError:
                data = b""
            if not data:
                self.close()
                raise Lost(
                    "the supervisor stopped before it answered; "
                    "before sending again, see `gossip history` for what it took"
                )
            self._frames.feed(data)
        return body

    def _result(self, answer: dict[str, Any]) -> Any:
        if "error" in answer:
            raise Refusal(answer["error"])
        return answer["ok"]
