"""Whom a worker serves, beyond the keys that are trusted or granted."""

lazy from argparse import Namespace

from gossip.cli.command import Arg
from gossip.cli.context import listed
from gossip.protocol.control.operations.trust import MACHINE
lazy from gossip.protocol.control.answers.parts import Named

ALLOW_MACHINE = Arg(
    "--allow-machine",
    "take the tasks of every identity on this peer's machine; repeatable",
    action="append",
    metavar="PEER",
)


def allowed_peers(args: Namespace) -> tuple[str, ...]:
    machines = (MACHINE + peer.removeprefix(MACHINE) for peer in listed(args.allow_machine))
    return *listed(args.allow), *machines


def in_short(peer: Named) -> str:
    key = peer["fingerprint"].removeprefix(MACHINE)
    named = f"{peer['name']} ({key[:8]})".strip()
    return named if key == peer["fingerprint"] else f"every identity on the machine {named}"
