"""Which of the files that git does not track belong in a workspace."""

import os
import re
from collections.abc import Iterable, Sequence
from fnmatch import translate
from pathlib import Path

from gossip.actors.workspaces.repository import Repository, lineage, split


def _names(patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, patterns.split())))


_INSTALLED = _names(
    "node_modules bower_components jspm_packages .venv __pypackages__ .pixi .eggs *.egg-info"
    " .pnp.* .dart_tool lua_modules _opam .stack-work dist-newstyle"
)
# These are plain words too, so they count only where git ignores them.
_IF_IGNORED = _names("vendor target deps _build .build Pods Carthage .yarn")
_BUILT = _names("target _build .build .stack-work dist-newstyle")
_WRITTEN_AT_INSTALL = _names("_version.py __version__.py version.py")
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")
_COMPILED = _names("*.so *.pyd *.dylib *.node")
_NATIVE = _names("*.c *.cc *.cpp *.cxx *.h *.hpp *.m *.rs *.pyx *.pxd *.f90 *.zig *.gyp")
_REINSTALL = (
    ".venv/bin/python -m pip install --no-deps -e . || uv pip install -p .venv --no-deps -e ."
)
BUILDERS = frozendict(
    {
        "setup.py": f"PATH=.venv/bin:venv/bin:$PATH python3 setup.py build_ext -i || {_REINSTALL}",
        "pyproject.toml": _REINSTALL,
    }
)
_MANIFESTS = _names(
    "package.json *-lock.* *.lock *.lockb npm-shrinkwrap.json pnpm-workspace.yaml .npmrc .yarnrc*"
    " pyproject.toml setup.py setup.cfg *requirements*.txt *requirements*.in constraints*.txt"
    " Pipfile pylock*.toml environment.y*ml pixi.toml Cargo.toml go.mod go.sum go.work Gemfile"
    " *.gemspec composer.json pom.xml *.gradle *.gradle.kts *.versions.toml mix.exs Podfile"
    " Package.swift Package.resolved pubspec.yaml *.csproj *.cabal deno.json* CMakeLists.txt"
    " meson.build .python-version .nvmrc .tool-versions"
)
_CACHES = _names(
    "__pycache__ *.pyc .*_cache .cache .coverage* .hypothesis .tox .nox .eslintcache .nyc_output"
    " .turbo .gradle *.tsbuildinfo .DS_Store .git"
)


def is_named(path: str) -> bool:
    """Whether a path has a name that only installed dependencies have."""
    return bool(_INSTALLED.match(os.path.basename(path)))


def is_made_by_tools(path: str) -> bool:
    name = os.path.basename(path)
    return is_named(path) or name == "target" or bool(_CACHES.match(name))


def is_built(path: str) -> bool:
    """Whether a folder holds what was made from the project's own files."""
    return any(map(_BUILT.match, path.split("/")))


def is_compiled(path: str) -> bool:
    return bool(_COMPILED.match(os.path.basename(path)))


def builder(folder: Path) -> str:
    """A command that builds a Python project's compiled modules. Empty for any other project."""
    return next((command for name, command in BUILDERS.items() if (folder / name).exists()), "")


def is_native_source(path: str) -> bool:
    return bool(_NATIVE.match(os.path.basename(path)))


def affects_setup(path: str) -> bool:
    folder, name = os.path.split(path)
    is_listed = os.path.basename(folder) == "requirements"
    return is_listed or is_native_source(path) or bool(_MANIFESTS.match(name))


def ignored(repository: Repository) -> list[str]:
    """In the user's checkout. A folder ends in a slash, and stands for all that is in it."""
    return _others(repository, "-i", "--exclude-standard", "--directory")


def find(repository: Repository) -> list[str]:
    """What the user's checkout has installed."""
    checkout, found = repository.checkout, []
    if checkout is None or not (untracked := _others(repository, "--directory")):
        return []
    is_ignored = set(listed := ignored(repository))
    for entry in sorted({*untracked, *listed}):
        path = entry.rstrip("/")
        there, name = checkout / path, os.path.basename(path)
        if is_named(path) or any(os.path.exists(there / mark) for mark in _ENVIRONMENT_MARKS):
            found.append(path)
        elif entry not in is_ignored:
            continue
        elif there.is_dir():
            is_installed = any(_IF_IGNORED.match(part) for part in path.split("/")[-2:])
            found += [path] if is_installed else []
        elif (
            _COMPILED.match(name)
            or _WRITTEN_AT_INSTALL.match(name)
            or path.endswith("vendor/autoload.php")
        ):
            found.append(path)
    return found


def asked_for(repository: Repository, copy: Sequence[str], folder: str) -> list[str]:
    """The untracked files that a plan's `copy` or the user's `.worktreeinclude` names."""
    checkout, found = repository.checkout, []
    if checkout and (rules := checkout / ".worktreeinclude").is_file():
        every = {path.rstrip("/") for path in ignored(repository)}
        listed = _others(repository, "-i", f"--exclude-from={rules}")
        found += [path for path in listed if every.intersection(lineage(path))]
    if checkout and copy:
        places = {os.path.normpath(os.path.join(at, path)) for path in copy for at in ("", folder)}
        found += _others(repository, "-i", *(f"--exclude=/{place}" for place in places))
    return [path.rstrip("/") for path in found]


def outermost(paths: Iterable[str]) -> list[str]:
    every = set(paths)
    return sorted(path for path in every if not every.intersection(lineage(path)[:-1]))


def is_real_folder(root: Path, path: str) -> bool:
    """Whether a folder is there, and no link leads to it from the root."""
    steps = lineage(path) if path else []
    return all((root / at).is_dir(follow_symlinks=False) for at in steps)


def literal(path: str) -> str:
    """A pattern of git's that matches only this path."""
    return re.sub(r"[][*?\\]", r"\\\g<0>", path)


def _others(repository: Repository, *options: str) -> list[str]:
    return split(
        repository.git("ls-files", "-z", "-o", *options, index=repository.git_dir / "index")
    )
