"""Git repositories, and a run's workspaces on one with no supervisor between."""

import os
import subprocess
from pathlib import Path

from gossip.actors.confinement.sandbox import Sandbox
from gossip.actors.confinement.widening import Widening
from gossip.actors.workspaces import cache, export, setup
from gossip.actors.workspaces.patch import Patch
from gossip.actors.workspaces.project import Project
from gossip.actors.workspaces.repository import Repository
from gossip.actors.workspaces.wanted import Recipe

_AS_TESTER = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "t"), ("EMAIL", "t@t"))
}


def sh(folder, script, env=None):
    """What a script prints. It must succeed."""
    env = {**(env or os.environ), **_AS_TESTER}
    done = subprocess.run(["sh", "-ec", script], cwd=folder, env=env, capture_output=True)
    assert done.returncode == 0, (script, done.stdout[-3000:], done.stderr[-3000:])
    return os.fsdecode(done.stdout)


def repository(folder, script="", after="", env=None):
    """`script` makes what is committed, and `after` what is not."""
    folder.mkdir(parents=True, exist_ok=True)
    first = f"git init -q -b main; echo one > a.txt\n{script}\ngit add -A; git commit -qm first"
    sh(folder, f"{first}\n{after}", env)
    return folder


class Run:
    """The owner's side and a worker's, which is local or has only bundles."""

    def __init__(self, checkout, remote=False, id="run", **recipe):
        self.checkout, self._remote, self._id = checkout, remote, id
        self.start = self.tip = sh(checkout, "git rev-parse HEAD").strip()
        self._recipe, self.blobs, self._sent = recipe, {}, []
        self._setup = setup.runner(Sandbox(Widening(unconfined=True), str(checkout.parent / "g")))
        self.owner = Project(Repository.at(checkout), Recipe(id, self.start, **recipe), self._setup)

    def lend(self, subtask="a", offered=()):
        if not self._remote:
            return self.owner.lend(subtask, self.tip, self.tip, offered)
        record, home = self.owner.home / "sent", cache.projects() / f"{self.owner.home.name}-far"
        bundles = self.owner.changes.export.bundles
        self._sent = bundles(self.start, self.tip, self._sent, record, self._put)
        mirror, snapshots = export.mirror(home / "mirror", self.tip, self._sent, self._fetch)
        project = Project(mirror, Recipe(self._id, snapshots[0], **self._recipe), self._setup, home)
        return project.lend(subtask, snapshots[-1], self.tip, offered)

    def work(self, script, subtask="a"):
        """A turn's change, as the owner takes it. `said` is what the turn printed."""
        lease = self.lend(subtask)
        with lease.workspace as workspace:
            self.said, self.note = in_workspace(workspace, script), lease.note
            self.patch = Patch.read(bytes(lease.collect()))
        return self.owner.take(self.patch, self.tip, subtask)

    def land(self, change):
        tree, conflicts = self.owner.changes.onto(change, self.tip)
        assert not conflicts and not change.objection
        self.tip = self.owner.repository.commit(tree, self.tip, message="landed")

    def check(self, script):
        with self.owner.lease(self.tip) as workspace:
            return in_workspace(workspace, script)

    def stored(self, path):
        return sh(self.checkout, f"git cat-file -p '{self.tip}:{path}'")

    def _put(self, path: Path):
        self.blobs[name := os.urandom(8).hex()] = path.read_bytes()
        return name

    def _fetch(self, name):
        return [self.blobs[name]]


def in_workspace(workspace, script):
    return sh(workspace.folder, workspace.localize(script), workspace.environment(os.environ))
