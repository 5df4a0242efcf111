"""What a new run needs and its command has not named: a gossip, a planner and workers."""

import shutil
from collections.abc import Callable
from copy import replace

from attrs import evolve

from gossip.actors.client.blocking import Client
from gossip.actors.runtime import program
from gossip.actors.worker.drivers.harness import ADAPTERS, HarnessDriver
from gossip.cli.actions import spending
from gossip.cli.actions.run_options import Options
from gossip.cli.context import Context
from gossip.cli.output import joined
from gossip.protocol.control.operations.runs import CheckMember, CheckStaff, Staff
from gossip.protocol.errors import Ambiguous, NotJoined, Refusal, ShutOut

_FEWEST, _MOST = 2, 3  # workers that are picked


def enter(context: Context, options: Options, say: Callable[[str], None]) -> None:
    """With no gossip to run in, or no telling which, a run is in the repository's own."""
    client = context.client
    if client.caller.gossip or not context.permissions.may_run_commands:
        return
    try:
        client.call(CheckMember())
    except ShutOut:
        raise
    except (NotJoined, Ambiguous) as refusal:
        if isinstance(refusal, Ambiguous) and not options.spawn and options.workers:
            raise  # they may be in any of them
        answer = context.agent.join()
        client.caller = replace(client.caller, name=answer["me"]["name"], gossip=answer["hash"])
        say(joined.render(answer))


def pick(client: Client, options: Options, say: Callable[[str], None]) -> Options:
    """The planner and the workers for a goal, from the harnesses that are installed."""
    lacks_workers = not (options.workers or options.spawn or _has_recruits(client))
    if options.planner and not lacks_workers:
        return options
    usable = _usable(client, options)
    if not options.planner:
        options = evolve(options, planner=usable[0])
        say(f"The planner is {usable[0]}; choose another with --planner.")
    if lacks_workers:
        # Work is better judged by another vendor's model, so the planner's harness comes last.
        usable.sort(key=lambda name: name == options.planner.partition(":")[0])
        options = evolve(options, spawn=usable[:_MOST] if usable[1:] else usable * _FEWEST)
        say(f"The workers are {', '.join(options.spawn)}; choose others with --spawn.")
    return options


def _has_recruits(client: Client) -> bool:
    try:
        return bool(client.call(CheckStaff(staff=Staff()))["workers"])
    except NotJoined, Ambiguous:
        raise
    except Refusal:
        return False


def _usable(client: Client, options: Options) -> list[str]:
    """Those that are on PATH, are of a version that we drive, and can keep to the budget."""
    usable, reasons = [], []
    for name in filter(shutil.which, ADAPTERS):
        try:
            spending.limits(client, evolve(options, planner=name, spawn=()), None)
            program.run(HarnessDriver(name).check_version)
        except Refusal as refusal:
            reasons.append(str(refusal))
        else:
            usable.append(name)
    if not usable:
        raise Refusal(
            "\n".join(reasons)
            or f"a goal needs a harness, and none of {', '.join(ADAPTERS)} is on PATH; "
            "install one, or name an agent with --planner acp:COMMAND and --spawn acp:COMMAND"
        )
    return usable
