"""The user's own settings, from which a confined program's are made."""

import json
import re
import tomllib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from attrs import frozen

type Table = dict[str, Any]

_STRING = r'("(?:\\.|[^"\\])*")'


@frozen
class User:
    """A file that is missing or broken counts as empty: its own tool could not use it either."""

    environment: Mapping[str, str]
    home: Path

    def folder(self, variable: str, default: str) -> Path:
        return Path(self.environment.get(variable) or self.home / default)

    def text(self, path: Path) -> str:
        with suppress(OSError, ValueError):
            return path.read_text("utf-8-sig")
        return ""

    def toml(self, path: Path) -> Table:
        with suppress(ValueError):
            return tomllib.loads(self.text(path))
        return {}

    def json(self, path: Path) -> Table:
        """It may have comments, and commas that end a list."""
        plain = re.sub(rf"(?s){_STRING}|//[^\n]*|/\*.*?\*/", r"\1", self.text(path))
        with suppress(ValueError):
            return table(json.loads(re.sub(rf"{_STRING}|,(?=\s*[]}}])", r"\1", plain)))
        return {}


def table(value: object) -> Table:
    return value if isinstance(value, dict) else {}


def only(settings: object, names: Iterable[str]) -> Table:
    """The entries that have one of these names, in which * stands for anything."""
    pattern = tuple(names)
    return {k: v for k, v in table(settings).items() if any(fnmatchcase(k, p) for p in pattern)}
