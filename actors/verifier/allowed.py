"""What one command line lets a run do on its owner's machine."""

from pathlib import Path

from attrs import field, frozen

from gossip.actors.confinement.sandbox import Sandbox
from gossip.actors.programs import process
from gossip.actors.verifier.planner import Planner
from gossip.actors.workspaces import dependencies, setup
from gossip.actors.workspaces.workspace import Workspace

CHECK_TIME = 600.0
CHECK_JOBS = 16


@frozen
class Allowed:
    folder: Path  # where checks run, or the repository of a git run
    commands: tuple[str, ...] = ()  # the checks and the setup of the plan that it names
    check_time: float = CHECK_TIME
    check_jobs: int = CHECK_JOBS
    planner: Planner | None = None
    sandbox: Sandbox = field(factory=Sandbox)

    async def run_setup(self, workspace: Workspace, command: str) -> process.Ended:
        rebuilds = dependencies.BUILDERS.values() if self.commands else ()
        if command not in (*map(workspace.localize, self.commands), *rebuilds):
            raise setup.SetupFailed("The plan's setup runs only if the command names the plan.")
        return await setup.run(workspace, command, self.sandbox)
