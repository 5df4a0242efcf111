"""The options that `orchestrate`, `review` and `ask` share."""

from gossip.cli.command import Arg, seconds
from gossip.cli.inputs import sandbox_flags

ARGS = (
    Arg(
        "--workers",
        "who works (default: local or trusted members that are headless or can be woken)",
        action="append",
        metavar="A,B",
    ),
    Arg(
        "--spawn",
        "start a temporary worker; repeatable",
        action="append",
        metavar="HARNESS[:MODEL]",
    ),
    Arg("--wait", "exit 3 after this long; the work goes on", type=seconds, metavar="S"),
    Arg("--resume", "take up a run again", metavar="RUN"),
    *sandbox_flags.ARGS,
)
