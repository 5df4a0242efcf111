"""Workspaces on the owner's machine that hold only what a remote worker is sent.

A check runs that worker's code, which can print any file in any encoding. So no output is safe to
send back, unless the check that printed it had nothing more to read.
"""

from attrs import evolve

from gossip.actors.workspaces import cache, export
from gossip.actors.workspaces.project import Project
from gossip.actors.workspaces.workspace import Workspace


def lease(project: Project, commit: str, base: str) -> tuple[Workspace, str]:
    """A workspace for a check, and the name that `base` has in it. Raises `SetupFailed`."""
    owners, snapshot = project.repository, project.changes.export.snapshot
    start = snapshot(project.recipe.start, "")
    below = start if base == project.recipe.start else snapshot(base, start)
    home = cache.projects() / cache.name_for(f"{project.name}-as-sent", str(owners.checkout))
    mirror = export.local_mirror(home / "mirror", owners, commit)
    sent = Project(mirror, evolve(project.recipe, start=start), project.run_setup, home, owners)
    return sent.lease(below if commit == base else snapshot(commit, below)), below
