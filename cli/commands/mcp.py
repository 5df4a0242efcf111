import os
from argparse import Namespace

from gossip.cli.command import SETUP, Arg, Command
from gossip.cli.context import Context
from gossip.protocol.errors import Refusal
lazy from gossip.cli.mcp.server import serve


def _serve(context: Context, args: Namespace) -> None:
    if not os.path.isdir(args.workspace):
        raise Refusal(f"the workspace {args.workspace} is not a folder")
    os.chdir(args.workspace)  # a session is known by its folder
    serve(context.client.home, os.getcwd(), args.identity, args.gossip)


COMMANDS = [
    Command(
        "mcp",
        "Serve the commands as MCP tools, on stdin and stdout",
        SETUP,
        _serve,
        args=[
            Arg(
                "--workspace",
                "the only folder that tools may read or write (default: the current one)",
                default=".",
                metavar="DIR",
            )
        ],
        details="`gossip plug` registers it with each harness.",
    )
]
