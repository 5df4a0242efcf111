"""What a connection tells its owner."""

from attrs import frozen


@frozen
class Established:
    certificate: bytes  # the peer's, DER


@frozen
class StreamData:
    stream: int
    data: bytes
    fin: bool


@frozen
class StreamReset:
    """The peer abandoned its half of the stream."""

    stream: int


@frozen
class StreamStopped:
    """The peer wants no more of our half."""

    stream: int


@frozen
class DatagramReceived:
    data: bytes


@frozen
class Closed:
    reason: str


type Event = Established | StreamData | StreamReset | StreamStopped | DatagramReceived | Closed
