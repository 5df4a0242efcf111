import gc
import os
import sys
from argparse import Namespace

lazy from pydantic import BaseModel

from gossip.cli.command import SETUP, Arg, Command
from gossip.cli.context import Context
from gossip.protocol.errors import Refusal
lazy from gossip.cli.mcp.server import serve


def _load_on_demand() -> None:
    """Each agent pays for this start. `mcp` would load its client, an HTTP stack and a validator
    for every message of the protocol, of which a server on stdio uses few."""
    gc.set_threshold(50_000)  # what it loads is no garbage
    sys.set_lazy_imports("all")
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "1"  # or it reads every installed package's metadata
    BaseModel.model_config["defer_build"] = True


def _serve(context: Context, args: Namespace) -> None:
    # A harness with no folder open leaves its variable, as in ${workspaceFolder}, unfilled.
    given = "" if args.workspace.startswith("${") else args.workspace
    if given and not os.path.isdir(given):
        raise Refusal(f"the workspace {given} is not a folder")
    _load_on_demand()
    serve(context.client.home, given and os.path.abspath(given), args.identity, args.gossip)


COMMANDS = [
    Command(
        "mcp",
        "Serve the commands as MCP tools, on stdin and stdout",
        SETUP,
        _serve,
        args=[
            Arg(
                "--workspace",
                "the only folder that tools may read or write (default: the client's project)",
                default="",
                metavar="DIR",
            )
        ],
        details="`gossip plug` registers it with each harness.",
    )
]
