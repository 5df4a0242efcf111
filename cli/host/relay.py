"""Running a relay in the foreground, until a signal ends it."""

import ssl
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import trio

from gossip.actors.a2a_http.open_files import allow_open_files
from gossip.actors.runtime.program import until_signal
from gossip.actors.runtime.supervisor import GaveUp
from gossip.cli.host import supervisor
from gossip.lookups.relay.server import Limits, open_relay
from gossip.protocol.addresses import Address, show_address
from gossip.protocol.errors import Refusal


def host(
    address: Address,
    folder: Path,
    limits: Limits,
    tls: ssl.SSLContext | None,
    ready: Callable[[Address], None],
) -> None:
    allow_open_files()
    try:
        trio.run(until_signal, partial(_host, address, folder, limits, tls, ready))
    except* (GaveUp, Refusal, OSError) as group:
        raise Refusal(supervisor.explain(group, folder)) from None


def load_certificate(certificate: str, key: str | None) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate, key, password="")
    except ssl.SSLError:
        raise Refusal(
            f"cannot use {certificate}: give a PEM certificate chain with --cert, "
            "and its unencrypted PEM key with --key"
        ) from None
    except OSError as error:
        raise Refusal(
            f"cannot read {certificate} or {key or 'its key'}: {error.strerror}"
        ) from None
    return context


async def _host(
    address: Address,
    folder: Path,
    limits: Limits,
    tls: ssl.SSLContext | None,
    ready: Callable[[Address], None],
) -> None:
    try:
        sockets = await trio.open_tcp_listeners(address[1], host=address[0])
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise Refusal(f"cannot listen on {show_address(address)}: {cause}") from None
    listeners: list[Any] = [
        trio.SSLListener(each, tls, https_compatible=True) if tls else each for each in sockets
    ]
    async with open_relay(folder, listeners, limits):
        ready(sockets[0].socket.getsockname()[:2])
        await trio.sleep_forever()
