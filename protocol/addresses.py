"""UDP addresses as people write them and as peers report them."""

import ipaddress

from gossip.protocol.errors import Malformed

type Address = tuple[str, int]


def parse_address(text: str) -> Address:
    host, _, port = text.strip().rpartition(":")
    if not host or not port.isascii() or not port.isdigit() or len(port) > 5 or int(port) > 65535:
        raise Malformed(f"{text!r} is not an address: write HOST:PORT, as in 127.0.0.1:4433")
    return host.removeprefix("[").removesuffix("]"), int(port)


def show_address(address: Address) -> str:
    host, port = address
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def is_loopback(address: Address) -> bool:
    return address[0].startswith("127.") or address[0] == "::1"


def is_dialable(address: Address) -> bool:
    """Whether an address from a peer names one host by number, so using it needs no look-up."""
    try:
        ip = ipaddress.ip_address(address[0])
    except ValueError:
        return False
    if getattr(ip, "ipv4_mapped", None):  # a second spelling would slip past `is_loopback`
        return False
    return 0 < address[1] < 65536 and not ip.is_multicast and not ip.is_unspecified


def is_ipv6(address: Address) -> bool:
    return ":" in address[0]


def kind_of(address: Address) -> str:
    """`loopback`, `direct`, or for a tunnel's address, whose host is `KIND/…`, that kind."""
    kind, is_tunnelled, _ = address[0].partition("/")
    return kind if is_tunnelled else "loopback" if is_loopback(address) else "direct"


def remoteness(address: Address) -> int:
    """0 on this machine, 1 on a private network, 2 on the internet.

    A stranger may point us only at addresses at least as remote as its own.
    """
    ip = ipaddress.ip_address(address[0])
    return 0 if ip.is_loopback else 2 if ip.is_global else 1
