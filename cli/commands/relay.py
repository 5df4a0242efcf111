import os
import sys
lazy from argparse import Namespace
lazy from pathlib import Path

from gossip.cli.command import MEET, SETUP, Arg, Command, count, flag
from gossip.cli.context import listed
from gossip.protocol import text
from gossip.protocol.control.operations.lookups import ListRelays, MoveRelays
from gossip.protocol.errors import Usage
lazy from gossip.actors.network.quic.sockets import EVERYWHERE
lazy from gossip.cli.context import Context
lazy from gossip.cli.host import relay
lazy from gossip.lookups.relay.server import Limits
lazy from gossip.protocol.addresses import parse_address, show_address
lazy from gossip.protocol.control.answers.lookups import RelayList

_LISTEN = "127.0.0.1:7447"


def _serve(context: Context, args: Namespace) -> None:
    if args.key and not args.cert:
        raise Usage("--key goes with --cert")
    name, port = parse_address(args.listen)
    tls = None
    if args.cert:
        tls = relay.load_certificate(context.path(args.cert), args.key and context.path(args.key))

    def ready(bound: tuple[str, int]) -> None:
        context.emit({"url": f"{'wss' if tls else 'ws'}://{show_address((name, bound[1]))}"})
        if name in EVERYWHERE:
            print(f"gossip: in --relay=URL, put this machine's name for {name}", file=sys.stderr)

    os.umask(0o077)
    folder = Path(context.path(args.data) if args.data else f"{context.client.home}/relay")
    limits = Limits(args.disk_mib << 20, args.rate_mib << 20, args.connections, args.behind_proxy)
    relay.host((name, port), folder, limits, tls, ready)


def _render_url(up: dict[str, str]) -> str:
    return up["url"]


def _render(found: RelayList) -> str:
    rows = [(each["url"], each["detail"]) for each in found["relays"]]
    for move in found["proposed"]:
        by = f"{move['from']} ({move['fingerprint']})"
        rows += [(url, f"not dialled: proposed by {by}, who is untrusted") for url in move["urls"]]
    if not rows:
        return f"{found['gossip']} has no relay; see `gossip relay serve --help`"
    return text.lines(
        text.table(["RELAY", "STATE"], rows),
        bool(found["proposed"]) and "if you know that relay, follow with `gossip relay move URL`",
    )


def _move(context: Context, args: Namespace) -> RelayList:
    return context.call(MoveRelays(urls=listed(args.urls)))


COMMANDS = [
    Command(
        "relay serve",
        "Run a relay, which passes packets and keeps mail that it cannot read",
        SETUP,
        _serve,
        _render_url,
        [
            Arg("--listen", f"where (default {_LISTEN})", default=_LISTEN, metavar="HOST:PORT"),
            Arg("--data", "its folder (default: relay in GOSSIP_HOME)", metavar="DIR"),
            Arg("--cert", "serve wss:// with this PEM certificate chain", metavar="PATH"),
            Arg("--key", "the certificate's PEM key", metavar="PATH"),
            flag("--behind-proxy", "take clients' addresses from X-Forwarded-For"),
            Arg("--disk-mib", "mail to keep (default 1024)", type=count, default=1024, metavar="N"),
            Arg(
                "--rate-mib",
                "a second, for each address (default 16)",
                type=count,
                default=16,
                metavar="N",
            ),
            Arg("--connections", "at once (default 2048)", type=count, default=2048, metavar="N"),
        ],
        "It prints its URL, for `gossip create --relay=URL`. GET /health answers `ok`.",
        as_member=False,
    ),
    Command(
        "relay list",
        "Show the gossip's relays, and how each is doing",
        MEET,
        lambda context, _: context.call(ListRelays()),
        _render,
    ),
    Command(
        "relay move",
        "Move the gossip to other relays, keeping its hash",
        MEET,
        _move,
        _render,
        [Arg("urls", "the relays, in order of preference", nargs="+", metavar="URL")],
        "Members who trust you follow once they hear of it. The others are told, and follow by "
        "running the same command.",
    ),
]
