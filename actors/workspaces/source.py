"""From a git run's brief to a workspace, on the worker's side."""

import os
from functools import lru_cache
from pathlib import Path
from typing import Any

from attrs import frozen

from gossip.actors.client.transfer import Transfer
from gossip.actors.workspaces import cache, export, setup
from gossip.actors.workspaces.patch import Patch, is_id
from gossip.actors.workspaces.project import Lease, Project
from gossip.actors.workspaces.repository import Repository
from gossip.actors.workspaces.wanted import Recipe
from gossip.protocol import codec
from gossip.protocol.control.answers.parts import FileView, PartsView
from gossip.protocol.control.answers.work import TakenTurn
from gossip.protocol.errors import Refusal
from gossip.protocol.work.source import PATCH, Source


def git_part(view: PartsView) -> dict[str, Any]:
    data = view.get("data")
    return data if isinstance(data, dict) and isinstance(data.get("git"), dict) else {}


def requests_of(taken: TakenTurn) -> list[PartsView]:
    """The brief, and each answer and change request after it."""
    return [taken["brief"], *(leg for leg in taken["talk"] if leg["verb"] != "ask")]


@frozen
class Opened:
    """The repository that a task's latest request names."""

    project: Project
    source: Source
    commit: str  # the source's, as this machine has it
    offered: list[FileView]  # patches of earlier turns

    def lend(self, transfer: Transfer) -> Lease:
        patches = [Patch.read(b"".join(transfer.fetch(file["blob"]))) for file in self.offered]
        return self.project.lend(self.source.subtask, self.commit, self.source.commit, patches)


def open_source(
    task: str,
    taken: TakenTurn,
    transfer: Transfer,
    run_setup: setup.Runner,
    home: Path | None = None,
    private: Path | None = None,
) -> Opened:
    """Workspaces go in `home`, and all that git writes in `private`, if they are given."""
    requests = requests_of(taken)
    source = codec.parse(Source, {"run": task, "subtask": task} | git_part(requests[-1])["git"])
    if not is_id(source.commit) or not is_id(source.start or source.commit):
        raise Refusal("the task names no valid commit")
    if os.path.isabs(source.folder) or ".." in source.folder.split("/"):
        raise Refusal("the task names a folder outside its repository")
    if taken["local"]:  # nobody else may name a path on this machine
        checkout = checkout_of(source.checkout, source.repository)
        repository = Repository.at(checkout, private) if private else _for_run(checkout, source.run)
        start, commit = source.start or source.commit, source.commit
    else:
        home = home or cache.projects() / cache.name_for(
            "remote", taken["fingerprint"], source.project
        )
        blobs = [file["blob"] for file in requests[-1].get("files", ()) if file["name"] != PATCH]
        folder = (private or home) / "mirror"
        repository, snapshots = export.mirror(folder, source.commit, blobs, transfer.fetch, private)
        start, commit = snapshots[0], snapshots[-1]
    recipe = Recipe(source.run, start, source.folder, source.setup, source.copy)
    views = filter(None, [taken["earlier"], requests[0]])
    offered = [file for view in views for file in view.get("files", ()) if file["name"] == PATCH]
    return Opened(Project(repository, recipe, run_setup, home), source, commit, offered)


@lru_cache(8)
def _for_run(checkout: Path, run: str) -> Repository:
    """A run's turns share what it has learnt of settings and trees."""
    return Repository.at(checkout)


def checkout_of(checkout: str, repository: str) -> Path:
    """The main working tree stands in for one that has been removed, or that 0.1.0 did not name."""
    return Path(checkout) if os.path.isdir(checkout) else Path(repository).parent
