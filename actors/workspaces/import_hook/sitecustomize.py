"""Makes a Python import from a workspace whatever it would import from the user's checkout.

A workspace puts this folder on PYTHONPATH. It runs in the project's own interpreter, after that has
read its `.pth` files, so it must suit old versions of Python too.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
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
        self._staying = [root, *(p for p in own if p != checkout and _is_within(p, checkout))]

    def moved(self, path: str) -> str:
        real = os.path.realpath(path)
        if not _is_within(real, self._checkout) or any(_is_within(real, p) for p in self._staying):
            return path
        return self._root + real[len(self._checkout) :]

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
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


def _install() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != here]
    places = os.environ.get("GOSSIP_RELOCATED", "").split("\n")
    if len(places) == 2:
        relocator = _Relocator(*places)
        sys.path[:] = [relocator.moved(entry) for entry in sys.path]
        sys.meta_path.insert(0, relocator)
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)  # the one that this file hides
    except ImportError:
        sys.modules[__name__] = this


if __name__ == "sitecustomize":
    _install()
