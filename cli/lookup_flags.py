"""The flags that choose a gossip's lookups, for every command that takes them."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import Namespace

    from gossip.cli.command import Arg, Json
    from gossip.cli.context import Context

ARGS: tuple[Arg, ...] = ()
ADVERTISE: tuple[Arg, ...] = ()


def terms(context: Context, args: Namespace) -> Json:
    """The fields of `protocol.hash.Terms` that these flags set."""
    return {}


def explain_alone(context: Context, joined: Json) -> str:
    """What to do next, when a join has found nobody."""
    return "nobody else is here yet; the supervisor keeps looking"
