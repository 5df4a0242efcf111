"""An interactive worker's checkout. It is in that agent's own folder, where its sandbox can write.

The agent can therefore change all of it, and an MCP server, which no sandbox holds, may collect it.
So collecting trusts nothing there: its index, its objects and any mirror are made again.
"""

import os
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from gossip.actors.client.transfer import Transfer
from gossip.actors.confinement.sandbox import Sandbox
from gossip.actors.programs import process
from gossip.actors.workspaces import cache, pool, setup
from gossip.actors.workspaces.extras import Extras
from gossip.actors.workspaces.patch import Patch, is_id
from gossip.actors.workspaces.source import open_source
from gossip.actors.workspaces.working_tree import WorkingTree
from gossip.actors.workspaces.workspace import Workspace
from gossip.protocol.control.answers.work import TakenTurn
from gossip.protocol.errors import Refusal

_READY = "ready"  # a file with how many legs had been said, the folder to work in, and a note


def name_of(task: str) -> str:
    return cache.name_for(f"task-{task}")


class Checkout:
    def __init__(self, task: str, home: Path, transfer: Transfer) -> None:
        """`home` has the task's name, and is in a `.gossip` folder."""
        if home.resolve() != home:
            raise Refusal(f"{home.parent} is a link, or holds one; remove it")
        self._task, self._home, self._transfer = task, home, transfer
        self._is_tool = not transfer.permissions.may_run_commands

    @property
    def exists(self) -> bool:
        return (self._home / _READY).is_file(follow_symlinks=False)

    def open(self, taken: TakenTurn) -> tuple[str, str]:
        """The folder to work in, and what to know of it. One that exists is left as it is."""
        if not self.exists:
            self._make(taken)
        _, folder, note = os.fsdecode((self._home / _READY).read_bytes()).split("\0")
        return folder, note

    def _make(self, taken: TakenTurn) -> None:
        home, transfer = self._home, self._transfer
        cache.remove(home)
        home.mkdir(parents=True)
        with suppress(FileExistsError), (home.parent / ".gitignore").open("x") as rules:
            rules.write("*\n")
        with self._private() as private:
            confined = setup.runner(Sandbox(gossip_home=transfer.client.home))
            runner = _leave_to_the_agent if self._is_tool else confined
            opened = open_source(self._task, taken, transfer, runner, home, private)
            lease = opened.lend(transfer)
        with lease.workspace as workspace:
            note, script = lease.note.strip(), workspace.beside("enter.sh")
            script.write_bytes(os.fsencode(f"{workspace.shell_prefix()} :\n"))
            if self._is_tool and opened.source.setup:
                note += f"\nThe run's owner prepares a checkout with: {opened.source.setup}"
            if workspace.original:
                note += f"\nSo that your tools use these files, begin commands with: . {script};"
        said = f"{len(taken['talk'])}\0{workspace.folder}\0{note.strip().replace('\0', '')}"
        (home / _READY).write_bytes(os.fsencode(said))
        with suppress(OSError):  # a sandbox may forbid it, and then it is found from its folder
            (cache.projects() / home.name).symlink_to(home)

    def collect(self, taken: TakenTurn) -> Patch:
        legs = (self._home / _READY).read_bytes().partition(b"\0")[0]
        place = self._home / "work-1"
        editing = pool.state_of(place).editing
        damaged = Refusal(f"the checkout in {self._home} is damaged; attach change.patch yourself")
        if not editing or not is_id(editing.commit) or not legs.isdigit():
            raise damaged
        as_it_was = taken | {"talk": taken["talk"][: int(legs)]}
        with self._private() as private:
            opened = open_source(self._task, as_it_was, self._transfer, setup.run, private, private)
            root, repository = place / opened.project.name, opened.project.repository
            if root.resolve() != root or not root.is_dir():
                raise damaged
            tree = WorkingTree(repository, root, private / "index", editing.commit)
            for each in tree.family():
                each.repository.git("read-tree", each.commit, index=each.index)
            return tree.collect(
                editing.base, editing.turn, Extras(root, place / ".extras").is_given
            )

    def remove(self) -> None:
        home = self._home
        cache.remove(home)
        with suppress(OSError):
            if os.listdir(home.parent) == [".gitignore"]:
                cache.remove(home.parent)
            (cache.projects() / home.name).unlink()

    def _private(self) -> AbstractContextManager[Path]:
        return cache.scratch(None if self._is_tool else self._home / "scratch")


async def _leave_to_the_agent(workspace: Workspace, command: str) -> process.Ended:
    """No tool runs a command."""
    return process.Ended(0, b"", b"")
