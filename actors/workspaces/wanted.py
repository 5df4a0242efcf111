"""What a workspace takes from the user's checkout, and which of its files are secret."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from attrs import frozen

from gossip.actors.workspaces import cache, dependencies
from gossip.actors.workspaces.pool import Place
from gossip.actors.workspaces.repository import Repository, lineage
from gossip.actors.workspaces.working_tree import WorkingTree


@frozen
class Recipe:
    """What a run asks of each of its workspaces."""

    run: str
    start: str
    folder: str = ""
    setup: str = ""
    copy: Sequence[str] = ()


def survey(place: Place, family: Sequence[WorkingTree], origin: Repository, recipe: Recipe) -> None:
    """Bring a place's lists up to date. They are made again once a folder of the user's changes."""
    top, state, checkout = family[0], place.state, origin.checkout
    if checkout is None:
        return
    tracked = {each.prefix + at for each in family for at in each.repository.folders(each.commit)}
    tracked |= {each.prefix.rstrip("/") for each in family}
    times = [_changed_at(f"{checkout}/{path}") for path in (".worktreeinclude", *sorted(tracked))]
    if state.wanted_for == (key := cache.digest([repr(recipe), *filter(None, times)])):
        return
    asked = dependencies.asked_for(origin, recipe.copy, recipe.folder)
    private = [path for path in asked if not any(map(dependencies.is_named, lineage(path)))]
    if top.repository is origin:
        installed = [each.prefix + p for each in family for p in dependencies.find(each.repository)]
        shared = tracked.union(*map(lineage, installed))
        state.private = tuple({_outermost_apart(path, shared): None for path in private})
        found = [*asked, *installed]
    else:
        found = [] if recipe.setup else _packages(origin, private)
    apart = (path for path in found if not place.folder.is_relative_to(checkout / path))
    state.wanted, state.wanted_for = tuple(dependencies.outermost(apart)), key
    state.links = tuple(it.prefix + p for it in family for p in it.repository.links(it.commit))
    place.save()


def secrets(place: Place, family: Sequence[WorkingTree]) -> Iterator[Path]:
    """What was copied on request, what a filter has decrypted, and git-crypt's keys."""
    yield from (family[0].root / path for path in place.state.private)
    for each in family:
        yield from (each.root / path for path in each.repository.decrypted(each.commit))
        yield from filter(Path.exists, [each.root / ".git/git-crypt"])


def _changed_at(path: str) -> str:
    with suppress(OSError):
        return str(os.stat(path).st_ctime_ns)
    return ""


def _packages(origin: Repository, private: Sequence[str]) -> list[str]:
    """Dependencies, less any that may have a private file in it, or have been built from one."""
    holding = {at for path in private for at in lineage(path)}
    found = dependencies.find(origin)
    return [path for path in found if path not in holding and not dependencies.is_built(path)]


def _outermost_apart(path: str, shared: set[str]) -> str:
    """A folder that holds nothing else stands for its files, so that the sandbox hides few."""
    return next((at for at in lineage(path) if at not in shared), path)
