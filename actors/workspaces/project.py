"""One repository's workspaces, as one run uses them: preparing each, and keeping its edits."""

import json
import os
import shlex
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from attrs import evolve, field, frozen

from gossip.actors import files
from gossip.actors.client.home import cache_folder
from gossip.actors.confinement.secrets import Secrets
from gossip.actors.programs.git import GitFailed
from gossip.actors.workspaces import (
    cache,
    dependencies,
    extras,
    git_folder,
    pool,
    setup,
    upkeep,
    wanted,
)
from gossip.actors.workspaces.change import Change, Changes, Unfit
from gossip.actors.workspaces.dependencies import is_native_source
from gossip.actors.workspaces.extras import Extras
from gossip.actors.workspaces.patch import Patch, is_id, listing
from gossip.actors.workspaces.pool import Editing, Place
from gossip.actors.workspaces.relocation import IMPORT_HOOK, Relocation
from gossip.actors.workspaces.repository import Repository
from gossip.actors.workspaces.wanted import Recipe
from gossip.actors.workspaces.working_tree import WorkingTree
from gossip.actors.workspaces.workspace import Workspace

# Workers and checks never share a workspace, so that no slip in tidying can favour a worker.
WORK, CHECK = "work", "check"


@frozen(eq=False)
class Lease:
    """A workspace whose edits are kept."""

    workspace: Workspace
    note: str  # what its holder should know of its state
    _project: Project = field(repr=False)
    _place: Place = field(repr=False)

    def collect(self, secrets: Secrets | None = None) -> Patch | None:
        """Keep the edits. Nothing may be changed after this."""
        return self._project.collect(self._place, secrets)

    def close(self, secrets: Secrets | None = None) -> None:
        with self.workspace:
            self.collect(secrets)


class Project:
    """Every method blocks, and may be called from several of Trio's threads at once."""

    def __init__(
        self,
        repository: Repository,
        recipe: Recipe,
        run_setup: setup.Runner = setup.run,
        home: Path | None = None,
        origin: Repository | None = None,
    ) -> None:
        """With `origin`, the repository is a mirror of that one, on the same machine."""
        self._origin = origin or repository
        self._looking, self._checked = threading.Lock(), dict[Path, str]()  # with their commits
        self.has_remote_code = False  # whether a worker on another machine has had a subtask
        self.repository, self.changes = repository, Changes(repository)
        self.recipe, self.run_setup = recipe, run_setup
        checkout = self._origin.checkout
        self.name = cache.plain_name(checkout.name) if checkout else "project"
        self.home = home or cache.projects() / cache.name_for(self.name, str(checkout))
        self._is_cached = self.home.parent.parent == Path(cache_folder()).resolve()

    def lease(self, commit: str) -> Workspace:
        """A clean workspace for a check. Raises `SetupFailed`."""
        with self._looking:
            place = self._take(CHECK)
            self._checked[place.folder] = commit
        try:
            workspace, failure = self._prepare(place, commit, commit)
            if failure:
                raise failure
        except BaseException:
            place.lock.release()
            raise
        return workspace

    def look_ahead(self) -> None:
        """Do now, while no result waits, the slowest part of preparing for the next check."""
        with self._looking:
            for folder, commit in [*self._checked.items()]:
                if lock := cache.try_lock(folder):
                    with lock, suppress(GitFailed, OSError):  # the next lease deals with that
                        del self._checked[folder]
                        place = Place(folder, lock)
                        if not place.state.editing:  # or a person has been given it since
                            root = folder / self.name
                            WorkingTree(self.repository, root, place.index, commit).look_ahead()

    def lend(self, subtask: str, commit: str, base: str, offered: Iterable[Patch] = ()) -> Lease:
        """A workspace for a worker, with the subtask's latest edits and the user's fixes in it."""
        name = self.edits_name(subtask)
        known = [*filter(None, [self.kept(name)]), *offered]
        latest = max(known, key=lambda patch: patch.heading.turn, default=None)
        turn = latest.heading.turn + 1 if latest else 1
        tree, note = self._carry(subtask, latest, commit) if latest else (commit, "")
        fixed = self.with_fixes(subtask, commit, tree)
        note += " The run's owner has made fixes in these files too." * (fixed not in (None, tree))
        place = self._take(WORK, name)
        lease = self._open(place, Editing(name, commit, base, turn), fixed or tree, note)
        if latest and note:
            lease.workspace.beside("earlier.patch").write_bytes(latest.diff)
        return lease

    def reserve(self, subtask: str, commit: str) -> Workspace:
        """A workspace for the user, which outlasts this process. Their edits count as fixes."""
        name = self.fixes_name(subtask)
        tree, earlier = self.with_fixes(subtask, commit, commit), self.kept(name)
        if earlier and tree is None:
            self._set_aside(name, earlier)
        editing = Editing(name, commit, commit, earlier.heading.turn + 1 if earlier else 1)
        lease = self._open(self._take(CHECK, name), editing, tree or commit, "", reserved=True)
        with lease.workspace as workspace:
            return workspace

    def with_fixes(self, subtask: str, commit: str, tree: str) -> str | None:
        """A tree with the user's fixes in it, if there are any. None if they do not fit."""
        patch = self.kept(self.fixes_name(subtask))
        if not patch or not patch.diff:
            return tree
        base = patch.heading.base
        try:
            fixes = self.changes.take(patch, self.repository.resolve(f"{base}^0") or commit)
        except Unfit:
            return None
        merged, conflicts = self.changes.onto(fixes, tree)
        return None if conflicts or fixes.objection else merged

    def take(self, patch: Patch, tip: str, subtask: str) -> Change:
        """A patch as a change to the run's commit that it names, or failing that to the tip.

        No later turn has its edits within submodules, so they are kept, and later changes say so.
        """
        repository, named = self.repository, patch.heading.base
        if named == tip or not is_id(named):
            base = tip
        elif not repository.checkout:
            base = repository.resolve(f"refs/snapshots/{named}") or tip
        else:
            words = "rev-list", "--first-parent", tip, f"^{self.recipe.start}", "--"
            base = named if named in (self.recipe.start, *repository.word(*words).split()) else tip
        change, name = self.changes.take(patch, base), f"{self.edits_name(subtask)}-submodules"
        if change.edits_submodules:
            self._set_aside(name, patch)
        if not (kept := sorted(self.home.glob(f"edits/{name}.*.patch"))):
            return change
        only = [f"--include={dependencies.literal(path)}/*" for path in repository.gitlinks(base)]
        notes = (
            "A run cannot commit to a submodule. To make the worker's edits there, run this at "
            f"the top of your checkout: {shlex.join(['git', 'apply', *only, str(path)])}"
            for path in kept
        )
        return evolve(change, notes=(*change.notes, *notes))

    def edits_name(self, subtask: str) -> str:
        return f"{cache.plain_name(self.recipe.run)}-{cache.name_for(subtask)}"

    def fixes_name(self, subtask: str) -> str:
        return f"{self.edits_name(subtask)}-fixes"

    def patch_path(self, name: str) -> Path:
        return self.home / "edits" / f"{name}.patch"

    def kept(self, name: str) -> Patch | None:
        """The latest edits so named, even if a crash or the user left them in a workspace."""
        for folder in pool.folders(self.home):
            editing = pool.state_of(folder).editing
            if editing and editing.name == name and (lock := cache.try_lock(folder)):
                with lock:
                    self.collect(Place(folder, lock))
        path = self.patch_path(name)
        return Patch.read(path.read_bytes()) if path.exists() else None

    def collect(self, place: Place, secrets: Secrets | None = None) -> Patch | None:
        editing, root = place.state.editing, place.folder / self.name
        if editing is None:
            return None
        patch = None
        if root.is_dir(follow_symlinks=False):
            tree = WorkingTree(self.repository, root, place.index, editing.commit)
            held = Extras(root, place.extras)
            patch = held.explain(tree.collect(editing.base, editing.turn, held.is_given, secrets))
            if not place.state.reserved and place.folder.name.startswith(WORK):
                tree.rest()
            path = self.patch_path(editing.name)
            if patch.diff or editing.turn > 1 or path.exists():
                files.replace(path, [bytes(patch)])
        if not place.state.reserved:
            place.state.editing = None
            place.save()
        return patch

    def forget(self, subtask: str) -> None:
        """For one that has landed. The user's fixes may have come too late, and so are kept."""
        self.patch_path(self.edits_name(subtask)).unlink(missing_ok=True)
        self.unreserve(self.fixes_name(subtask))

    def unreserve(self, name: str = "") -> None:
        """Let one or all of the user's workspaces be used again, once their edits are kept."""
        starts = name or f"{cache.plain_name(self.recipe.run)}-"
        for folder in pool.folders(self.home, CHECK):
            state = pool.state_of(folder)
            if (
                state.reserved
                and state.last.startswith(starts)
                and (lock := cache.try_lock(folder))
            ):
                with lock:
                    place = Place(folder, lock)
                    place.state.reserved = False
                    place.save()

    def _take(self, role: str, name: str = "") -> Place:
        place, is_new = pool.take(self.home, role, name)
        try:
            self.collect(place)
        except GitFailed:  # its edits stay in it, for `gossip workspaces` to show
            place.state.reserved, place.state.last = True, "uncollected"
            place.save()
            place.lock.release()
            return self._take(role, name)
        if place.state.editing or place.state.reserved:
            place.state.editing, place.state.reserved = None, False
            place.save()
        if is_new and self._is_cached:
            upkeep.prune()
        return place

    def _carry(self, subtask: str, patch: Patch, commit: str) -> tuple[str, str]:
        """A commit's files with earlier edits in them, and what to tell the worker."""
        if not patch.diff:
            return commit, ""
        name = self.edits_name(subtask)
        try:
            change = self.take(patch, commit, subtask)
        except Unfit:
            self._set_aside(name, patch)
            return commit, " The earlier edits no longer fit. They are in .git/earlier.patch."
        tree, conflicts = self.changes.onto(change, commit)
        if not conflicts:
            but = ", but for those in submodules" * change.edits_submodules
            return tree, f" The earlier edits are already in the files{but}; go on from them."
        self._set_aside(name, patch)
        return tree, (
            " The earlier edits are already in the files, but the branch has moved. Resolve the "
            f"conflicts in {listing(conflicts)}. Where a file has no conflict markers, compare it "
            "with .git/earlier.patch."
        )

    def _set_aside(self, name: str, patch: Patch) -> None:
        files.replace(self.patch_path(f"{name}.{patch.heading.turn}"), [bytes(patch)])

    def _open(
        self, place: Place, editing: Editing, tree: str, note: str, reserved: bool = False
    ) -> Lease:
        try:
            workspace, failure = self._prepare(place, editing.commit, tree)
            place.state.editing, place.state.last = editing, editing.name
            place.state.reserved = reserved
            place.save()
        except BaseException:
            place.lock.release()
            raise
        return Lease(workspace, note + (f"\n\n{failure}" if failure else ""), self, place)

    def _prepare(
        self, place: Place, commit: str, tree: str
    ) -> tuple[Workspace, setup.SetupFailed | None]:
        """`tree` has the files, and `commit` is HEAD."""
        recipe, checkout, root = self.recipe, self._origin.checkout, place.folder / self.name
        top = WorkingTree(self.repository, root, place.index, commit)
        family = [*top.family()]
        readable, untracked = self._check_out(place, family)
        held = Extras(root, place.extras)

        def reset() -> list[str]:
            return [path for each in family for path in each.reset(tree if each is top else "")]

        held.tidy(untracked)
        if tree != commit:
            held.tidy(reset())
        changed = self.repository.differences(recipe.start, tree) if tree != recipe.start else {}
        wanted.survey(place, family, self._origin, recipe)
        tops, is_native = [*place.state.wanted], any(map(is_native_source, changed))
        secrets = (*wanted.secrets(place, family),) if self.has_remote_code else ()
        outdated = [path for path in tops if is_native and dependencies.is_compiled(path)]
        unsafe = [*filter(dependencies.is_built, tops)] if secrets else []  # it may hold them
        tops = [path for path in tops if path not in (*outdated, *unsafe)]
        command = recipe.setup or (
            dependencies.builder(root / recipe.folder) if is_native and checkout else ""
        )
        relocation = None
        if checkout:
            links = [path for path in tops if (checkout / path).is_symlink()]
            relocation = Relocation(
                checkout, root, {os.path.realpath(checkout / p): p for p in links}
            )

        def as_prepared() -> Workspace:
            if not (folder := root / recipe.folder).resolve().is_relative_to(root):
                raise Unfit(f"The run's folder, {listing([recipe.folder])}, has become a link.")
            folder.mkdir(parents=True, exist_ok=True)
            top.redirect(place.state.links)
            needed = (*readable, IMPORT_HOOK, *map(Path, held.outside))
            return Workspace(root, folder, needed, checkout, secrets, relocation, place.lock)

        needs = ""
        if command:
            inputs = [
                f"{p} {it.new.id}" for p, it in changed.items() if dependencies.affects_setup(p)
            ]
            inputs += extras.fingerprint(checkout, tops) if checkout else ()
            needs = cache.digest(
                [recipe.start, recipe.folder, command, str(bool(secrets)), *inputs]
            )
        failure = None
        if not needs or held.prepared_for != needs:
            held.bring(
                checkout or root, tops, relocation or Relocation(root, root), place.state.born
            )
            held.save()
        if held.prepared_for != needs:
            unprepared = as_prepared()
            try:
                who = "The plan's setup" if recipe.setup else "Building the compiled modules"
                setup.complete(self.run_setup, unprepared, command, who)
            except setup.SetupFailed as error:
                failure = error
            is_kept = not (failure or unprepared.has_temporary_packages)
            held.adopt(reset(), needs if is_kept else "")  # it may have rewritten a lock file
        held.save()
        workspace = as_prepared()
        if is_native:  # for the import hook, which refuses a module that has not been built again
            said = {"born": place.state.born, "paths": outdated, "failure": str(failure or "")}
            workspace.beside("outdated.json").write_text(json.dumps(said))
        return workspace, failure if recipe.setup else None  # the check may build for itself

    def _check_out(self, place: Place, family: list[WorkingTree]) -> tuple[list[Path], list[str]]:
        """Returns what git will need to read there, and the untracked paths."""
        settings = cache.digest(
            repr(git_folder.shared_settings(each.repository)) for each in family
        )
        if place.state.settings == settings:
            try:
                return self._reset(family)
            except GitFailed, OSError:  # its last user may have left it in any state
                pass
        place.state.settings = ""
        place.save()
        for leftover in place.folder.iterdir():
            cache.remove(leftover)
        place.state.born = time.time_ns() - 2 * 10**9
        found = self._reset(family)
        place.state.settings = settings
        place.save()
        return found

    def _reset(self, family: list[WorkingTree]) -> tuple[list[Path], list[str]]:
        readable: list[Path] = []
        untracked = []
        for each in family:
            if not each.root.is_dir(follow_symlinks=False):
                cache.remove(each.root)
                each.root.mkdir()
            untracked += each.reset()
            repository, start = each.repository, each.commit if each.prefix else self.recipe.start
            parent = self.home / "history" / cache.name_for("of", each.prefix)
            shared = git_folder.history(repository, parent, self.recipe.run, start)
            own = git_folder.write(repository, each.root / ".git", shared, each.commit, each.index)
            large = git_folder.lfs_store(repository) / "objects"
            readable += filter(Path.exists, [shared, own, large])
        return readable, untracked
