"""Starting a run's temporary workers. Each ends when the run has made its member leave."""

import os
import subprocess
import sys
from argparse import Namespace
from typing import Any

from gossip.cli import session
from gossip.cli.context import Context, listed
from gossip.cli.mcp.context import ToolContext
from gossip.cli.work.programs import Harness
from gossip.protocol.errors import Refusal

type Json = dict[str, Any]


def staff(context: Context, args: Namespace) -> Json:
    """The fields of `actors.orchestrator.staffing.Staff`."""
    spawn = listed(args.spawn)
    for spec in spawn:
        Harness.of(spec)  # refused now, rather than after the run has begun
    return {
        "workers": listed(args.workers),
        "spawn": spawn,
        "write": getattr(args, "write", False),
        "by_tool": isinstance(context, ToolContext),
    }


def start(context: Context, run: Json) -> None:
    """Returns once each is working, or has found that an earlier process of its own still is."""
    started = [(hire, _spawn(context, hire, run["write"])) for hire in run["crew"]]
    for hire, process in started:
        assert process.stdout
        with process.stdout as output:
            said = output.readline().decode(errors="replace")
        if said.startswith("{") or "already working" in said:
            continue
        if context.call("run.due", run=run["run"])["state"] == "waiting":  # or it was not needed
            raise Refusal(f"the {hire['spec']} worker did not start: {said.strip()}")


def _spawn(context: Context, hire: Json, write: bool) -> subprocess.Popen[bytes]:
    harness, _, model = hire["spec"].partition(":")
    words = ["work", "--json", "--temporary", f"--as={hire['name']}", f"--harness={harness}"]
    words += [f"--model={model}", *["--write"] * write]
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "gossip.cli", *words],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        cwd=context.path("."),
        env=session.outside(os.environ) | {"GOSSIP_HOME": context.client.home},
        start_new_session=True,
    )
