"""Length-prefixed frames, for links and the control socket. Every command imports this."""


class Oversized(Exception):
    pass


def frame(body: bytes) -> bytes:
    return len(body).to_bytes(4) + body


class Deframer:
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._buffer = bytearray()

    def feed(self, data: bytes) -> None:
        self._buffer += data

    @property
    def missing(self) -> int:
        """How many more bytes are needed to finish the length, or else the frame."""
        buffer = self._buffer
        return 4 - len(buffer) + (int.from_bytes(buffer[:4]) if len(buffer) >= 4 else 0)

    def pop(self) -> bytes | None:
        if len(self._buffer) < 4:
            return None
        size = int.from_bytes(self._buffer[:4])
        if size > self._limit:
            raise Oversized(f"a frame of {size} bytes is over the limit of {self._limit}")
        if len(self._buffer) < 4 + size:
            return None
        with memoryview(self._buffer) as view:
            body = bytes(view[4 : 4 + size])
        del self._buffer[: 4 + size]
        return body
