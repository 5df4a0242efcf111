"""All that one harness needs, as files and what each should hold."""

import json
import os
import sys
import sysconfig
from importlib import resources
from typing import Any

from attrs import frozen

from gossip.cli.harnesses.install.settings import SettingsFile
from gossip.cli.mcp.tools import ROUTINE

_OURS = "Written by `gossip plug`, which overwrites it; `gossip unplug` removes it."


@frozen
class OwnFile:
    """A whole file of ours. One of the user's that has its name is left alone."""

    path: str
    text: str

    def plugged(self, text: str | None) -> str:
        if text is not None and _OURS not in text:
            raise ValueError("gossip did not write it")
        return self.text

    def unplugged(self, text: str | None) -> str | None:
        return None if text is None or _OURS in text else text


class Setup:
    # What an agent may do unasked: read and reply, in gossips that it has joined.
    tools = ROUTINE
    commands = (
        *("inbox", "peers", "history", "show", "board", "digest", "msg", "broadcast", "post"),
        *(f"task {verb}" for verb in ("list", "show", "progress", "ask", "result", "fail")),
        *(f"task {verb}" for verb in ("send", "answer", "revise", "approve", "cancel")),
    )
    file_options = ("--attach", "--file", "--output")

    def __init__(self, harness: str) -> None:
        self.harness, self.gossip = harness, command()
        self.files: list[SettingsFile | OwnFile] = []

    def file(self, path: str, blank: dict[str, Any] | None = None) -> SettingsFile:
        self.files.append(file := SettingsFile(path, self.gossip, self.harness, blank or {}))
        return file

    def own(self, path: str, text: str, comment: str) -> None:
        self.files.append(OwnFile(path, f"{comment} {_OURS}\n{text}"))

    def script(self, path: str, name: str) -> None:
        folder = resources.files("gossip.cli.harnesses.adapters")
        facts = f'const GOSSIP = {json.dumps(self.gossip)};\nconst HARNESS = "{self.harness}";\n'
        sources = [(folder / source).read_text("utf-8") for source in ("hooks.js", name)]
        self.own(path, "\n".join([facts, *sources]), comment="//")


def skills(folder: str) -> list[OwnFile]:
    """Copies: a link into the package would break when its Python is upgraded."""
    return [
        OwnFile(
            os.path.join(folder, skill.name, "SKILL.md"),
            # A comment in the front matter, which no model is shown.
            (skill / "SKILL.md").read_text("utf-8").replace("---\n", f"---\n# {_OURS}\n", 1),
        )
        for skill in sorted(resources.files("gossip.skills").iterdir(), key=lambda s: s.name)
        if skill.name.startswith("gossip-")
    ]


def command() -> list[str]:
    """How to run this gossip whatever the harness's PATH."""
    script = os.path.join(sysconfig.get_path("scripts"), "gossip")
    return [script] if os.access(script, os.X_OK) else [sys.executable, "-P", "-m", "gossip.cli"]
