"""The flags that choose a gossip's lookups, for every command that takes them."""

lazy from argparse import Namespace

from gossip.cli.command import Arg, flag
from gossip.cli.inputs.lookups import PUBLIC, choose_lookups, config_path
from gossip.protocol import text
from gossip.protocol.control.operations.joining import GossipTerms, Lookups
from gossip.protocol.control.operations.lookups import ExplainLookups
from gossip.protocol.errors import Refusal, Usage
lazy from gossip.cli.context import Context, listed
lazy from gossip.protocol.control.answers.joining import Joined
lazy from gossip.protocol.control.answers.lookups import LookupReport
lazy from gossip.protocol.keys.identity import check_name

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


def lookups(context: Context, args: Namespace) -> Lookups:
    asked = {"mdns": args.mdns, "dht": args.dht, "relay": args.relay is not None}
    names = [name for name in PUBLIC if args.public or asked[name]]
    chosen = choose_lookups(context.client.home, names, listed([args.relay or ""]))
    if asked["relay"] and not chosen.relays:
        raise Refusal(
            "no relay is configured, and gossip hosts none: run `gossip relay serve` on a machine "
            'that everyone can reach, then give --relay=URL, or put relays = ["URL"] in '
            + config_path(context.client.home)
        )
    return chosen


def terms(context: Context, args: Namespace, name: str, directory: str = "") -> GossipTerms:
    if args.relay == "" and "://" in name:
        raise Usage(f"join the relay's address to the flag: --relay={name}")
    if (advertised := getattr(args, "advertise", None)) is not None:
        directory = check_name(advertised.strip() or DIRECTORY)
    chosen = lookups(context, args)
    return GossipTerms(name=name, lookups=chosen.lookups, relays=chosen.relays, directory=directory)


def directory_terms(context: Context, args: Namespace) -> GossipTerms:
    """The terms of the directory that `IN_DIRECTORY` names."""
    return terms(context, args, args.directory.strip(), args.directory.strip())


def explain(reports: list[LookupReport]) -> str:
    """What each lookup tried, and what to do next."""
    return text.lines(
        *(f"  {report['lookup']}: {text.line(report['tried'])}" for report in reports),
        *(f"next: {text.line(report['advice'])}" for report in reports if report["advice"]),
    )


def with_advice(context: Context, joined: Joined) -> Joined:
    """A join's answer, with a note of what to do next if it has found nobody."""
    if joined["peers"]:
        return joined
    gossips = context.call(ExplainLookups(hash=joined["hash"]))["gossips"]
    advice = text.lines(
        "The supervisor keeps looking. So far:",
        *(explain(gossip["lookups"]) for gossip in gossips),
    )
    joined.setdefault("notes", []).append(advice)
    return joined
