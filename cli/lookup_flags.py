"""The flags that choose a gossip's lookups, for every command that takes them."""

import os
lazy import tomllib
lazy from argparse import Namespace

from gossip.cli import text
from gossip.cli.command import Arg, Usage, flag
from gossip.cli.context import listed
from gossip.protocol.errors import Refusal
lazy from gossip.cli.command import Json
lazy from gossip.cli.context import Context
lazy from gossip.protocol import codec
lazy from gossip.protocol.identity import check_name
lazy from gossip.protocol.relay_urls import check_relays

PUBLIC = ("mdns", "dht", "relay")
DIRECTORY = "global"

ARGS: tuple[Arg, ...] = (
    flag("--public", "reach other machines: --mdns, --dht and any configured relays"),
    flag("--mdns", "find members on the local network"),
    flag("--dht", "find members anywhere, through the BitTorrent DHT"),
    Arg(
        "--relay",
        "meet through relays: --relay=URL,URL, or alone for those in config.toml",
        nargs="?",
        const="",
        metavar="URLS",
    ),
)
ADVERTISE: tuple[Arg, ...] = (
    Arg(
        "--advertise",
        f"list it for `gossip discover`: --advertise=DIR, or alone for {DIRECTORY}",
        nargs="?",
        const="",
        metavar="DIR",
    ),
)
PEER = Arg("--peer", "also dial a member here", action="append", metavar="HOST:PORT")
IN_DIRECTORY = Arg("--directory", "which directory", default=DIRECTORY, metavar="DIR")


def terms(context: Context, args: Namespace) -> Json:
    """The fields of `protocol.hash.Terms` that these flags set."""
    if args.relay == "" and "://" in (getattr(args, "name", None) or ""):
        raise Usage(f"join the relay's address to the flag: --relay={args.name}")
    asked = {"mdns": args.mdns, "dht": args.dht, "relay": args.relay is not None}
    chosen: Json = {"lookups": [name for name in PUBLIC if args.public or asked[name]]}
    if "relay" in chosen["lookups"]:
        chosen["relays"] = check_relays(listed([args.relay or ""]) or _configured_relays(context))
    if asked["relay"] and not chosen["relays"]:
        raise Refusal(
            "no relay is configured, and gossip hosts none: run `gossip relay serve` on a machine "
            'that everyone can reach, then give --relay=URL, or put relays = ["URL"] in '
            + _config_path(context)
        )
    if (directory := getattr(args, "advertise", None)) is not None:
        chosen["directory"] = check_name(directory.strip() or DIRECTORY)
    return chosen


def directory_terms(context: Context, args: Namespace) -> Json:
    """The terms of the directory that `IN_DIRECTORY` names."""
    directory = args.directory.strip()
    return {"name": directory, "directory": directory, **terms(context, args)}


def _config_path(context: Context) -> str:
    return os.path.join(context.client.home, "config.toml")


def _configured_relays(context: Context) -> list[str]:
    """Read afresh, since the user may have added one after the supervisor started."""
    try:
        with open(path := _config_path(context), encoding="utf-8-sig") as file:
            relays = tomllib.loads(file.read()).get("relays", [])
        if not isinstance(relays, list):
            raise ValueError('write a list, as in relays = ["wss://HOST"]')
        return codec.parse(list[str], relays)
    except FileNotFoundError:
        return []
    except (ValueError, Refusal) as error:
        raise Refusal(f"cannot read the relays in {path}: {error}") from None


def explain(reports: list[Json]) -> str:
    """What each lookup tried, and what to do next."""
    return text.lines(
        *(f"  {report['lookup']}: {text.line(report['tried'])}" for report in reports),
        *(f"next: {text.line(report['advice'])}" for report in reports if report["advice"]),
    )


def with_advice(context: Context, joined: Json) -> Json:
    """A join's answer, with a note of what to do next if it has found nobody."""
    if joined["peers"]:
        return joined
    gossips = context.call("lookups", hash=joined["hash"])["gossips"]
    advice = text.lines(
        "nobody else is here yet; the supervisor keeps looking",
        *(explain(gossip["lookups"]) for gossip in gossips),
    )
    return joined | {"notes": [*joined.get("notes", ()), advice]}
