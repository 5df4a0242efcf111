"""Whether workers and checks can be confined here."""

import shutil
from functools import partial

from gossip.actors.confinement import launch
from gossip.actors.confinement.sandbox import NoSandbox, Sandbox
from gossip.actors.runtime import program
from gossip.actors.worker.drivers.harness import ADAPTERS
from gossip.cli.diagnostics.checks import Check
from gossip.protocol.errors import Refusal


def check(home: str) -> Check:
    try:
        sandbox = Sandbox(gossip_home=home)
        program.run(partial(launch.prove, sandbox))
    except NoSandbox as error:
        if not any(map(shutil.which, ("git", *ADAPTERS))):
            return Check("sandbox", True, f"not needed with no git and no harness; {error.cause}")
        fix = f"{error.cause}. To do without, set `unconfined = true` in {home}/config.toml"
        return Check("sandbox", False, "no harness or check of a git run can start", fix)
    except (Refusal, OSError) as error:
        return Check("sandbox", False, str(error), "correct that, then run this again")
    if not sandbox.is_on:
        return Check("sandbox", True, "none, since config.toml sets `unconfined`")
    return Check("sandbox", True, f"{sandbox.backend.name} keeps a canary out of reach")
