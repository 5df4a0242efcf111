lazy from argparse import Namespace

from gossip.cli import command
from gossip.cli.command import MEET, Command
from gossip.cli.inputs import lookup_flags
from gossip.protocol import text
from gossip.protocol.control.operations.lookups import Discover
lazy from gossip.cli.command import Json
lazy from gossip.cli.context import Context

_SHOWN, _LONGEST_HASH_SHOWN = 40, 500


def _discover(context: Context, args: Namespace) -> Json:
    terms = lookup_flags.directory_terms(context, args)
    found = context.call(Discover(terms=terms, wait=args.wait))
    gossips = [
        {
            "hash": listing["ticket"],
            "name": listing["name"],
            "peers": listing["peers"],
            "password": listing["password"],
        }
        for listing in found["listings"]
    ]
    return {"directory": terms.directory, "gossips": gossips, "lookups": found["lookups"]}


def _render(found: Json) -> str:
    if not (gossips := found["gossips"]):
        only_here = len(found["lookups"]) == 1
        return text.lines(
            f"nothing is listed in {found['directory']}",
            lookup_flags.explain([report | {"advice": ""} for report in found["lookups"]]),
            only_here and "to look beyond this machine, add --mdns or --public",
            "to list a gossip, create it with --advertise",
        )
    shown = [gossip for gossip in gossips if len(gossip["hash"]) <= _LONGEST_HASH_SHOWN][:_SHOWN]
    rows = [(g["name"], g["peers"], "yes" if g["password"] else "no", g["hash"]) for g in shown]
    return text.lines(
        text.table(("NAME", "PEERS", "PASSWORD", "HASH"), rows),
        len(gossips) > len(shown) and f"{len(gossips) - len(shown)} more: add --json",
        "anybody can list a gossip under any name; join one with: gossip join HASH",
    )


COMMANDS = [
    Command(
        "discover",
        "List the gossips that are advertised, without joining any",
        MEET,
        _discover,
        _render,
        [
            lookup_flags.IN_DIRECTORY,
            command.wait("look for up to this long"),
            *lookup_flags.ARGS,
        ],
        "With no lookup flag it sees only those on this machine.",
    )
]
