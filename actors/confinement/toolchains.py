"""Finding the user's compilers, interpreters and their like, wherever they are installed."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from gossip.actors.confinement.view import is_within, links_to

# The variables that move a version manager or a toolchain, and where in the home it is otherwise.
ROOTS = frozendict(
    {
        "ASDF_DATA_DIR": ".asdf",
        "COREPACK_HOME": ".cache/node/corepack",
        "FNM_DIR": ".local/share/fnm",
        "MISE_DATA_DIR": ".local/share/mise",
        "NODENV_ROOT": ".nodenv",
        "NVM_DIR": ".nvm",
        "PLAYWRIGHT_BROWSERS_PATH": ".cache/ms-playwright",
        "PYENV_ROOT": ".pyenv",
        "RBENV_ROOT": ".rbenv",
        "RUSTUP_HOME": ".rustup",
        "SDKMAN_DIR": ".sdkman",
        "UV_PYTHON_INSTALL_DIR": ".local/share/uv/python",
        "VOLTA_HOME": ".volta",
        **dict.fromkeys(("ANDROID_HOME", "CONDA_PREFIX", "DOTNET_ROOT", "GEM_HOME", "GOROOT"), ""),
        **dict.fromkeys(("JAVA_HOME", "PNPM_HOME", "VIRTUAL_ENV"), ""),
    }
)
# Variables that name certificates, libraries or packages. `:` or a space parts several.
PATHS = (
    *("CARGO_HTTP_CAINFO", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "NIX_SSL_CERT_FILE", "PIP_CERT"),
    *("NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "SSL_CERT_DIR", "SSL_CERT_FILE"),
    *("CPATH", "GEM_PATH", "LD_LIBRARY_PATH", "LIBRARY_PATH", "PKG_CONFIG_PATH", "PIP_FIND_LINKS"),
)
_VERSION_FILES = (".tool-versions", ".python-version", ".node-version", ".nvmrc", ".ruby-version")
_PROGRAM_FOLDERS = ("bin", "sbin", "shims")


def of_user(environment: Mapping[str, str], home: Path, system: Iterable[Path]) -> set[Path]:
    roots = {_absolute(environment.get(name, "")) or home / own for name, own in ROOTS.items()}
    named = (environment.get(name, "").replace(" ", ":").split(":") for name in PATHS)
    found = {*roots, *filter(None, (_absolute(text) for texts in named for text in texts))}
    found |= {home / name for name in _VERSION_FILES}
    found |= {Path(sys.base_prefix), interpreter()}
    for root in roots - {home}:  # a version is often a link to where it was built
        found |= {path for path in root.glob("versions/*") if path.is_symlink()}
    for folder in filter(None, map(_absolute, environment.get("PATH", "").split(":"))):
        found |= {folder, *_installation(folder, home), *_linked_from(folder, home, system)}
    return {path for path in found if path.exists() and not is_within(home, [path.resolve()])}


def of_project(folder: Path, home: Path) -> set[Path]:
    """The interpreters that its virtual environments were made from."""
    found: set[Path] = set()
    for settings in folder.glob("*/pyvenv.cfg"):
        python = settings.parent / "bin/python"
        if python.resolve().name.startswith(("python", "pypy")) and os.access(python, os.X_OK):
            found |= {python, *_installation(python.resolve().parent, home)}
    return found


def of_program(program: Path, home: Path) -> set[Path]:
    """A program, and the installation that it is part of."""
    found = {program}
    for place in (*(link for link, _ in links_to(program) if link.is_file()), program.resolve()):
        found |= set(_installation(place.parent, home))
    return found


def interpreter() -> Path:
    return Path(sys.executable).resolve()


def _absolute(text: str) -> Path | None:
    return Path(os.path.normpath(text)) if os.path.isabs(text) else None


def _linked_from(folder: Path, home: Path, system: Iterable[Path]) -> Iterator[Path]:
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in filter(os.DirEntry.is_symlink, entries):
            target = Path(os.path.realpath(entry))
            if not is_within(target, system) and target.is_file() and os.access(target, os.X_OK):
                yield from of_program(Path(entry), home)


def _installation(folder: Path, home: Path) -> Iterator[Path]:
    """What the programs in a folder need beside themselves. A project is no installation."""
    if "node_modules" in folder.parts:
        yield Path(*folder.parts[: folder.parts.index("node_modules") + 1])
    elif (
        folder.name in _PROGRAM_FOLDERS and not (prefix := folder.parent).joinpath(".git").exists()
    ):
        libraries = [prefix / name for name in ("lib", "lib64", "libexec", "include", "pkg/tool")]
        if prefix == home / ".local" or is_within(home, [prefix]):
            yield from (path for path in libraries if path.is_dir())
        elif any(map(Path.is_dir, libraries)):
            yield prefix
