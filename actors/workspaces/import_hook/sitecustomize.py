"""Makes a Python import from a workspace whatever it would import from the user's checkout.

A workspace puts this folder on PYTHONPATH, and `gossip.pth` in each environment. It runs in the
project's own interpreter, after that has read its `.pth` files, so it must suit old versions too.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType


def _is_within(path: str, folder: str) -> bool:
    return (path + os.sep).startswith(folder + os.sep)


class _Relocator:
    """Stands before the finders that editable installs add, and moves what they find."""

    def __init__(self, checkout: str, root: str) -> None:
        self._checkout, self._root = checkout, root
        # An interpreter may itself be in the checkout, and then its own modules stay.
        own = (os.path.realpath(prefix) for prefix in (sys.prefix, sys.base_prefix))
        self.sources: dict[str, tuple[str, list[str]]] = {}  # see `_installed_copies`
        self._staying = [root, *(p for p in own if p != checkout and _is_within(p, checkout))]

    def moved(self, path: str) -> str:
        real = os.path.realpath(path)
        if not _is_within(real, self._checkout) or any(_is_within(real, p) for p in self._staying):
            return path
        return self._root + real[len(self._checkout) :]

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name in self.sources:
            folder, built = self.sources[name]
            spec = PathFinder.find_spec(name, [folder])
            if spec is None:
                raise ModuleNotFoundError("No module named " + repr(name), name=name)
            if spec.submodule_search_locations:
                spec.submodule_search_locations = [*spec.submodule_search_locations, *built]
            return spec
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            find = getattr(finder, "find_spec", None)
            spec = find(name, path, target) if find else None
            if spec is not None:
                return self._moved_spec(spec)
        return None

    def _moved_spec(self, spec: ModuleSpec) -> ModuleSpec | None:
        folders = list(spec.submodule_search_locations or ())
        moved_folders = [self.moved(folder) for folder in folders]
        if spec.origin and spec.has_location and self.moved(spec.origin) != spec.origin:
            from importlib.util import spec_from_file_location

            origin = self.moved(spec.origin)
            if not os.path.exists(origin):
                raise ModuleNotFoundError("No module named " + repr(spec.name), name=spec.name)
            return spec_from_file_location(
                spec.name, origin, submodule_search_locations=moved_folders or None
            )
        if moved_folders != folders:
            spec.submodule_search_locations = moved_folders
        return spec


class _Outdated:
    """After a change to a native source, refuses the project's modules that were not built again.

    It raises no ImportError, since many packages would then fall back on plain Python, and pass.
    """

    def __init__(self, relocator: _Relocator, root: str, record: str) -> None:
        import json

        with open(record, encoding="utf-8") as file:
            self._facts = json.load(file)
        self._relocator, self._root = relocator, root
        self._removed = {os.path.join(root, _stem(path)) for path in self._facts["paths"]}
        self._installed = {
            _stem(path).replace("/", ".")
            for _, _, files in _installations(relocator, root)
            for path in files
            if path.endswith(".so")
        }

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        last = name.rpartition(".")[2]
        places = (os.path.abspath(os.path.join(folder, last)) for folder in path or sys.path)
        is_installed = name in self._installed
        if not is_installed and self._removed.isdisjoint(places):
            return None
        spec = self._relocator.find_spec(name, path, target)
        if spec and not (is_installed and self._is_the_users(spec.origin or "")):
            return spec
        raise RuntimeError(
            f"A native source has changed, and {name} has not been built again. "
            f"Mend the build, or have the plan's setup run it.\n{self._facts['failure']}"
        )

    def _is_the_users(self, origin: str) -> bool:
        if not origin.endswith(".so"):
            return False
        is_here = _is_within(os.path.realpath(origin), self._root)
        return not is_here or os.stat(origin).st_mtime_ns <= self._facts["born"]


def _stem(path: str) -> str:
    folder, name = os.path.split(path)
    return os.path.join(folder, name.partition(".")[0])


def _installations(relocator: _Relocator, root: str) -> Iterator[tuple[str, str, list[str]]]:
    """Each of the project's: the folder that it is in, that of its source, and its files."""
    for site in filter(os.path.isdir, sys.path):
        for name in os.listdir(site) if site.endswith("-packages") else ():
            origin = os.path.join(site, name, "direct_url.json")
            if not name.endswith(".dist-info") or not os.path.exists(origin):
                continue
            import json
            from urllib.parse import unquote

            with open(origin, encoding="utf-8") as file:
                url = json.load(file)["url"]
            project = relocator.moved(unquote(url[len("file://") :]))
            if not url.startswith("file://") or not _is_within(project, root):
                continue
            with open(os.path.join(site, name, "RECORD"), encoding="utf-8") as file:
                yield site, project, [line.split(",")[0] for line in file]


def _installed_copies(
    relocator: _Relocator, checkout: str, root: str
) -> Iterator[tuple[str, tuple[str, list[str]]]]:
    """Each package that a plain `pip install .` copied from the project.

    With it come the folder of its source, and the copy if that has files that only a build makes.
    """
    for site, project, files in _installations(relocator, root):
        for top in {path.split("/")[0] for path in files if path.endswith(".py")} - {".."}:
            is_built = any(path.endswith((".so", "version.py")) for path in files)
            for folder in (project, *(os.path.join(project, at) for at in ("lib", "src"))):
                source = os.path.join(folder, top)  # a change may have deleted it
                if os.path.exists(source) or os.path.exists(checkout + source[len(root) :]):
                    yield top.split(".")[0], (folder, [os.path.join(site, top)] * is_built)


def _install() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != here]
    places = os.environ.get("GOSSIP_RELOCATED", "").split("\n")[:2]
    if len(places) == 2:
        relocator = _Relocator(*places)
        sys.path[:] = [relocator.moved(entry) for entry in sys.path]
        relocator.sources.update(_installed_copies(relocator, *places))
        sys.meta_path.insert(0, relocator)
        record = os.path.join(places[1], ".git", "outdated.json")
        if os.path.exists(record):
            sys.meta_path.insert(0, _Outdated(relocator, places[1], record))
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)  # the one that this file hides
    except ImportError:
        sys.modules[__name__] = this


if __name__ == "sitecustomize":
    _install()
