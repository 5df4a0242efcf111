"""KRPC, the DHT's bencoded messages. The field names are those on the wire."""

from collections.abc import Iterable
from ipaddress import ip_address
from typing import Any, NamedTuple

from attrs import frozen
from fastbencode import bdecode, bencode  # type: ignore[attr-defined]

from gossip.protocol import codec
from gossip.protocol.addresses import Address
from gossip.protocol.errors import Malformed

ID_SIZE = 20
QUERY, RESPONSE, ERROR = b"q", b"r", b"e"
PING, FIND_NODE, GET_PEERS, ANNOUNCE = b"ping", b"find_node", b"get_peers", b"announce_peer"
_MAX_SIZE, _MAX_DEPTH, _MAX_ECHOED = 2048, 8, 64


class Contact(NamedTuple):
    id: bytes
    address: Address


@frozen
class Body:
    """A query's arguments, or a response's values."""

    id: bytes = b""
    target: bytes = b""
    info_hash: bytes = b""
    port: int = 0
    implied_port: int = 0  # 1: the port is whichever one the query came from
    token: bytes = b""
    nodes: bytes = b""
    nodes6: bytes = b""
    values: tuple[bytes, ...] = ()


@frozen
class Message:
    t: bytes  # pairs a response with its query
    y: bytes
    q: bytes = b""
    a: Body = Body()
    r: Body = Body()
    e: tuple[Any, ...] = ()
    ip: bytes = b""  # the recipient's address, as the sender sees it
    ro: int = 0  # 1: the sender answers no queries (BEP 43)


def encode(message: Message) -> bytes:
    encoded: bytes = bencode(_rekey(codec.plain(message), str.encode))
    return encoded


def decode(datagram: bytes) -> Message:
    if len(datagram) > _MAX_SIZE or not datagram.startswith(b"d"):
        raise Malformed("not a DHT message")
    try:
        loose = bdecode(datagram, max_depth=_MAX_DEPTH)
    except (ValueError, RecursionError) as error:
        raise Malformed(f"bad bencoding: {error}") from None
    message = codec.parse(Message, _rekey(loose, lambda key: key.decode("latin-1")))
    if max(len(message.t), len(message.r.token)) > _MAX_ECHOED:
        raise Malformed("a field that we would repeat is too long")
    return message


def _rekey(value: Any, convert: Any) -> Any:
    if isinstance(value, dict):
        return {convert(key): _rekey(item, convert) for key, item in value.items()}
    return value


def pack_address(address: Address) -> bytes:
    return ip_address(address[0].partition("%")[0]).packed + address[1].to_bytes(2)


def unpack_address(packed: bytes) -> Address | None:
    if len(packed) not in (6, 18):
        return None
    return str(ip_address(packed[:-2])), int.from_bytes(packed[-2:])


def pack_contacts(contacts: Iterable[Contact]) -> bytes:
    return b"".join(contact.id + pack_address(contact.address) for contact in contacts)


def unpack_contacts(body: Body, ipv6: bool) -> list[Contact]:
    packed, size = (body.nodes6, ID_SIZE + 18) if ipv6 else (body.nodes, ID_SIZE + 6)
    return [
        Contact(packed[at : at + ID_SIZE], address)
        for at in range(0, len(packed) - size + 1, size)
        if (address := unpack_address(packed[at + ID_SIZE : at + size]))
    ]
