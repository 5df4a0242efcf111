"""All that one harness needs, as files and what each should hold."""

import json
import os
import re
import sys
import sysconfig
import zlib
from importlib import resources
from typing import Any

from attrs import define, field

from gossip.cli.harnesses.install.ledger import Ledger
from gossip.cli.harnesses.install.settings import SettingsFile
from gossip.cli.mcp.tools import ROUTINE

_OURS = "Written by `gossip plug`, which leaves it alone once you edit it. Checksum: "
_CHECKSUM = re.compile(f"(?<={re.escape(_OURS)})[0-9a-f]{{8}}")
_UNCHECKED = "Written by `gossip plug`, which overwrites it"  # as release 0.1.0 put it


@define
class OwnFile:
    """A whole file of ours. One that the user has written or edited is left alone."""

    path: str
    text: str
    force: bool = False
    kept: list[str] = field(factory=list)

    def plugged(self, text: str | None) -> str:
        if text is not None and not self._is_ours(text):
            if not self.kept:
                raise ValueError("gossip did not write it")
            return text
        return self.text.replace(_OURS, _OURS + _checksum(self.text))

    def unplugged(self, text: str | None) -> str | None:
        return None if text is None or self._is_ours(text) else text

    def _is_ours(self, text: str) -> bool:
        if not (found := _CHECKSUM.search(text)):
            return _UNCHECKED in text
        if not self.force and found[0] != _checksum(_CHECKSUM.sub("", text)):
            self.kept.append("edits")
        return not self.kept


def _checksum(text: str) -> str:
    return f"{zlib.crc32(text.encode()):08x}"


class Setup:
    # What an agent may do unasked: read and reply, in gossips that it has joined.
    tools = ROUTINE
    commands = (
        *("inbox", "peers", "history", "show", "board", "digest", "msg", "broadcast", "post"),
        *(f"task {verb}" for verb in ("list", "show", "progress", "ask", "result", "fail")),
        *(f"task {verb}" for verb in ("send", "answer", "revise", "approve", "cancel")),
    )
    # With one of these, a command touches a file or acts as another identity.
    prompted_options = ("--attach", "--file", "--output", "--as")

    def __init__(self, harness: str, ledger: Ledger) -> None:
        self.harness, self.gossip, self._ledger = harness, command(), ledger
        self.files: list[SettingsFile | OwnFile] = []

    def file(self, path: str, blank: dict[str, Any] | None = None) -> SettingsFile:
        file = SettingsFile(path, self.gossip, self.harness, blank or {}, self._ledger)
        self.files.append(file)
        return file

    def own(self, path: str, text: str, comment: str) -> None:
        self.files.append(OwnFile(path, f"{comment} {_OURS}\n{text}", self._ledger.force))

    def script(self, path: str, name: str) -> None:
        folder = resources.files("gossip.cli.harnesses.adapters")
        facts = f'const GOSSIP = {json.dumps(self.gossip)};\nconst HARNESS = "{self.harness}";\n'
        sources = [(folder / source).read_text("utf-8") for source in ("hooks.js", name)]
        self.own(path, "\n".join([facts, *sources]), comment="//")


def skills(folder: str, force: bool = False) -> list[OwnFile]:
    """Copies: a link into the package would break when its Python is upgraded."""
    return [
        OwnFile(
            os.path.join(folder, skill.name, "SKILL.md"),
            # A comment in the front matter, which no model is shown.
            (skill / "SKILL.md").read_text("utf-8").replace("---\n", f"---\n# {_OURS}\n", 1),
            force,
        )
        for skill in sorted(resources.files("gossip.skills").iterdir(), key=lambda s: s.name)
        if skill.name.startswith("gossip-")
    ]


def command() -> list[str]:
    """How to run this gossip whatever the harness's PATH."""
    script = os.path.join(sysconfig.get_path("scripts"), "gossip")
    return [script] if os.access(script, os.X_OK) else [sys.executable, "-P", "-m", "gossip.cli"]
