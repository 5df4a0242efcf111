"""The client's side of one connection, with no I/O. A blocking and a Trio driver run it."""

lazy from enum import Enum
lazy from typing import Any

from gossip.protocol import quick_json
from gossip.protocol.control.operation import Download, Fields, Stream, Tunnel, Upload
from gossip.protocol.control.wire import CHUNK, MAX_FRAME, VERSION
from gossip.protocol.errors import Malformed, Refusal, TooLarge, refusal_of
from gossip.protocol.framing import Deframer, Oversized, frame
lazy from gossip.protocol import codec
lazy from gossip.protocol.control.caller import Caller
lazy from gossip.protocol.control.operation import Request

END = frame(b"")  # of an upload


class Outdated(Refusal):
    """The supervisor is older than this client, and did nothing. It must be replaced."""

    code = "outdated"


class Item:
    def __init__(self, value: Any) -> None:
        self.value = value


class Answer:
    """The last event of a request."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _plain(value: object) -> object:
    if isinstance(value, Fields):
        return vars(value)
    if not isinstance(value, Enum) and not hasattr(value, "__attrs_attrs__"):
        raise Malformed(
            f"a {type(value).__name__} cannot be sent: give text, numbers, lists or dicts"
        )
    return codec.plain(value)


class Connection:
    """It carries one request at a time."""

    def __init__(self) -> None:
        self._frames = Deframer(4 * MAX_FRAME)
        self._stream: Request | None = None  # while its items are still coming
        self.is_busy = False  # an answer is still to come

    @property
    def wanted(self) -> int:
        """How many bytes are worth asking the socket for."""
        return min(max(self._frames.missing, 64 << 10), CHUNK)

    def handle_request(self, request: Request, caller: Caller, is_repeat: bool = False) -> bytes:
        """Returns the bytes to send."""
        flags = {
            "upload": isinstance(request, Upload | Tunnel),
            "download": isinstance(request, Stream),
            "repeat": is_repeat,
        }
        envelope = {"op": request.op, "args": request, "caller": caller, "version": VERSION}
        envelope |= {flag: True for flag in flags if flags[flag]}
        try:
            body = quick_json.dumps(envelope, _plain).encode()
        except UnicodeEncodeError:
            raise Refusal("an argument is not valid UTF-8") from None
        except (TypeError, ValueError) as error:
            raise Malformed(f"an argument is not JSON: {error}") from None
        if len(body) > MAX_FRAME:
            raise TooLarge(f"the request is too large: the limit is {MAX_FRAME >> 20} MiB")
        self._stream = request if flags["download"] else None
        self.is_busy = True
        return frame(body)

    def handle_data(self, data: bytes) -> None:
        self._frames.feed(data)

    def poll_event(self) -> Item | Answer | None:
        """None if more data is needed. A refusal is raised, and ends the request too."""
        try:
            body = self._frames.pop()
        except Oversized:
            raise TooLarge("the answer is too large; ask for less of it") from None
        if body is None:
            return None
        if self._stream and body:
            is_bytes = isinstance(self._stream, Download)
            return Item(body if is_bytes else quick_json.loads(body.decode()))
        if self._stream:
            self._stream = None
            return self.poll_event()
        answer, self.is_busy = quick_json.loads(body.decode()), False
        if answer.get("outdated"):
            raise Outdated(answer["error"])
        if "error" in answer:
            raise refusal_of(answer.get("code", ""), answer["error"])
        return Answer(answer["ok"])
