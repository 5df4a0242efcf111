"""What `gossip doctor` says of each harness: its settings, and whether gossip knows its version."""

import shutil

from attrs import evolve
lazy import trio

from gossip.cli.diagnostics.checks import Check
from gossip.cli.harnesses.adapter import Adapter
from gossip.cli.harnesses.install import plugging
from gossip.protocol.errors import Refusal
lazy from gossip.actors.worker.drivers.harness import ADAPTERS
lazy from gossip.actors.worker.harnesses import version


def checks(may_run_commands: bool) -> list[Check]:
    found = {adapter: plugging.check(adapter) for adapter in plugging.installed()}

    async def ask(adapter: Adapter) -> None:
        found[adapter] = await _with_version(adapter, found[adapter], may_run_commands)

    async def ask_all() -> None:
        async with trio.open_nursery() as nursery:
            for adapter in (adapter for adapter, check in found.items() if check.ok):
                nursery.start_soon(ask, adapter)

    if found:
        trio.run(ask_all)
    return list(found.values())


async def _with_version(adapter: Adapter, check: Check, may_run_commands: bool) -> Check:
    driven, program = ADAPTERS.get(adapter.name), shutil.which(adapter.name)
    if not driven:
        return evolve(check, detail=f"{check.detail}, but gossip has never been tested with it")
    if not (program and may_run_commands):
        return evolve(check, detail=f"{check.detail}; its version was not checked")
    try:
        said = await version.ask(adapter.name, [program], driven.versions)
    except Refusal as refusal:
        problem, _, fix = str(refusal).partition("; ")
        return Check(check.name, False, problem, fix)
    if not said:
        return Check(check.name, False, f"`{program} --version` gives none", "install it again")
    return evolve(check, detail=f"{said}; {check.detail}")
