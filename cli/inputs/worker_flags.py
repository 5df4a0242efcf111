"""The options that `orchestrate`, `review` and `ask` share."""

from gossip.cli.command import Arg, dollars, seconds, tokens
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
    Arg("--max-tokens", "pause the run once it has used so many", type=tokens, metavar="N"),
    Arg("--max-cost", "the same in dollars", type=dollars, metavar="USD"),
    Arg("--timeout", "for each turn of a worker", type=seconds, metavar="S"),
    Arg("--resume", "take up a run again", metavar="RUN"),
    *sandbox_flags.ARGS,
)
