"""Stand-ins for Python environments that lie outside the checkout, and have it installed.

Such an environment is not copied, and `python -I` ignores the variable that would redirect it.
A stand-in is a virtual environment that loads the real one's packages, and then the import hook.
"""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from gossip.actors.workspaces import cache
from gossip.actors.workspaces.relocation import HOOK_LOADER, Relocation

_NAMED = re.compile(r"(?<![\w./-])(?:~|\$HOME|\$\{HOME\})?/[^\s'\"`;&|()]+(?=/bin/)")
_POINTERS = ("*.pth", "*.egg-link", "*finder.py", "*.dist-info/direct_url.json")
_REAL_LOADER = "environment.pth"
_MAX_SCRIPT = 1 << 16


class StandIns:
    def __init__(self, relocation: Relocation, folder: Path) -> None:
        self._relocation, self._folder = relocation, folder

    def in_variables(self, variables: dict[str, str]) -> dict[str, str]:
        """Those that must change. The real folders stay on PATH, behind their stand-ins."""
        path = variables.get("PATH", "").split(os.pathsep)
        ahead = (each for folder in path for each in self._with_stand_in(folder))
        new = {"PATH": os.pathsep.join(ahead)}
        if stand_in := self._of(variables.get("VIRTUAL_ENV", "")):
            new["VIRTUAL_ENV"] = stand_in
        return {name: value for name, value in new.items() if value != variables.get(name, "")}

    def in_command(self, command: str) -> str:
        def replaced(found: re.Match[str]) -> str:
            return self._of(os.path.expanduser(os.path.expandvars(found[0]))) or found[0]

        return _NAMED.sub(replaced, command)

    def have_packages(self) -> bool:
        """Whether anything has been installed in one."""
        found = self._folder.glob("python-*/lib/p*/site-packages/*")
        return any(path.name not in (HOOK_LOADER.name, _REAL_LOADER) for path in found)

    def _with_stand_in(self, folder: str) -> Iterator[str]:
        prefix, name = os.path.split(folder.rstrip("/"))
        if name == "bin" and (stand_in := self._of(prefix)):
            yield f"{stand_in}/bin"
        yield folder

    def _of(self, prefix: str) -> str:
        """Empty if it needs none."""
        if not os.path.isabs(prefix) or self._relocation.is_inside(prefix):
            return ""
        own = self._folder / cache.name_for("python", os.path.realpath(prefix))
        if not own.exists():
            sites = [*Path(prefix).glob("lib/p*/site-packages")]
            if not os.path.exists(f"{prefix}/bin/python") or not any(map(self._leads_in, sites)):
                return ""
            _make(own, Path(prefix), sites)
        return str(own)

    def _leads_in(self, site: Path) -> bool:
        with suppress(OSError):
            if any(self._relocation.is_inside(str(it)) for it in site.iterdir() if it.is_symlink()):
                return True
            pointers = (path for pattern in _POINTERS for path in site.glob(pattern))
            return any(self._relocation.contents(it) != it for it in map(Path.read_bytes, pointers))
        return False


def _make(own: Path, prefix: Path, sites: Iterable[Path]) -> None:
    for site in sites:
        (packages := own / site.relative_to(prefix)).mkdir(parents=True)
        HOOK_LOADER.copy_into(packages)
        # If the sandbox hides the real one, the error names it.
        loader = f"import os, site; os.stat({str(site)!a}); site.addsitedir({str(site)!a})\n"
        (packages / _REAL_LOADER).write_text(loader, "ascii")
    if (prefix / "pyvenv.cfg").exists():
        (prefix / "pyvenv.cfg").copy_into(own)
    else:  # an installation of its own, such as conda's
        (own / "pyvenv.cfg").write_bytes(os.fsencode(f"home = {prefix}/bin\n"))
    (own / "bin").mkdir()
    renamed = Relocation(prefix.resolve(), own, {str(prefix): ""})
    for program in (prefix / "bin").iterdir():
        if re.fullmatch(r"(python|pypy)[\d.t]*", program.name):
            (own / "bin" / program.name).symlink_to(program.resolve())
        elif (script := _script(program)) and (moved := renamed.contents(script)) != script:
            (own / "bin" / program.name).write_bytes(moved)
            (own / "bin" / program.name).chmod(0o755)
    for folder in ("", "bin", "lib"):  # packages look under `sys.prefix` for their data
        for real in (prefix / folder).iterdir():
            if not os.path.lexists(link := own / folder / real.name):
                link.symlink_to("lib" if real.resolve() == prefix.resolve() / "lib" else real)


def _script(program: Path) -> bytes:
    """One that starts the environment's Python, or activates it."""
    with suppress(OSError), program.open("rb") as file:
        start = file.read(_MAX_SCRIPT + 1)
        is_python = re.match(rb"#!.*python|#!/bin/sh\n'''exec'", start)
        if len(start) <= _MAX_SCRIPT and (is_python or program.name.startswith("activate")):
            return start
    return b""
