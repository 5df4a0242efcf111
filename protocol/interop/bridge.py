"""The bridge's ticket, and what it does to Agent Cards on their way."""

from typing import Any
from urllib.parse import urlsplit

from attrs import frozen

from gossip.protocol import codec, pasted
from gossip.protocol.errors import Malformed
from gossip.protocol.keys.hash import GossipHash
from gossip.protocol.shared.document import Json
from gossip.protocol.tags import tagged

KIND = "bridge"  # of its listing
_MARK = b"a2a\1"


@frozen
class Ticket:
    """The hash of a gossip with no members, and the one node of it that has the agent.

    Every holder of a ticket can join that gossip, and none can pass for that node.
    """

    hash: GossipHash
    node: bytes

    @classmethod
    def parse(cls, text: str) -> Ticket:
        data = pasted.read(text, "ticket")
        if not data.startswith(_MARK):
            raise Malformed("that is not a ticket from `gossip a2a expose`")
        return codec.decode(cls, data.removeprefix(_MARK))

    def __str__(self) -> str:
        return pasted.write(_MARK + codec.encode(self))


@tagged("BridgeWanted")
@frozen
class BridgeWanted:
    """Opens a stream that carries one HTTP/1.1 request and its response."""


def readdressed(card: Json, base: str) -> Json:
    """A card whose interfaces keep their paths under a new base.

    What is not plain HTTP cannot cross, and signatures would no longer match.
    """
    moved = {key: value for key, value in card.items() if key != "signatures"}
    for key in ("supportedInterfaces", "supported_interfaces", "additionalInterfaces"):
        if isinstance(interfaces := moved.get(key), list):
            moved[key] = [_moved(one, base) for one in interfaces if _is_http(one)]
    return _moved(moved, base) if _is_http(moved) else moved  # before 1.0, a card had a `url`


def _is_http(interface: Any) -> bool:
    if not isinstance(interface, dict) or not isinstance(url := interface.get("url"), str):
        return False
    binding = interface.get("protocolBinding") or interface.get("transport")
    return url.lower().startswith(("http://", "https://")) and binding != "GRPC"


def _moved(interface: Json, base: str) -> Json:
    url = urlsplit(interface["url"])
    return interface | {"url": base + url.path + (f"?{url.query}" if url.query else "")}
