"""TOML, with the edits that `Jsonc` has.

tomlkit counts a comment as part of the table above it, though people write it for the one below.
So whole tables are added at the end of the text and removed by line, and tomlkit does the rest.
"""

import re
import tomllib
from contextlib import suppress
from functools import reduce
from operator import getitem
from typing import Any

import tomlkit
from tomlkit.items import InlineTable

from gossip.cli.harnesses.install.jsonc import Keys


class Toml:
    """Raises `ValueError` for text that is not TOML."""

    def __init__(self, text: str) -> None:
        self._newline = "\r\n" if "\r\n" in text else "\n"
        self._load(text.replace("\r\n", "\n"))

    @property
    def text(self) -> str:
        return self._text.replace("\n", self._newline)

    def put(self, keys: Keys, value: object) -> None:
        document: Any = tomlkit.parse(self._text)
        parent = reduce(getitem, keys[:-1], document)
        if not isinstance(value, dict) or isinstance(parent, InlineTable):
            parent[keys[-1]] = value
            self._load(document.as_string())
            return
        nested: Any = reduce(lambda inner, key: {key: inner}, reversed(keys), value)
        self._load((self._text and f"{self._text}\n") + tomlkit.dumps(nested))

    def remove(self, keys: Keys) -> None:
        document: Any = tomlkit.parse(self._text)
        del reduce(getitem, keys[:-1], document)[keys[-1]]
        header, is_ours = rf"\s*\[{re.escape('.'.join(map(str, keys)))}[].]", False
        kept: list[str] = []
        for line in self._text.splitlines(keepends=True):
            if line.lstrip().startswith("["):
                is_ours = bool(re.match(header, line))
                if is_ours and kept[-1:] == ["\n"]:
                    kept.pop()  # the blank line that came with it
            if not is_ours or not line.strip() or line.lstrip().startswith("#"):
                kept.append(line)
        is_whole = False
        with suppress(ValueError):  # a line inside a value may have passed for a header
            is_whole = tomllib.loads(text := "".join(kept)) == document.unwrap()
        self._load(text if is_whole else document.as_string())  # it was inline, or dotted

    def _load(self, text: str) -> None:
        self._text, self.value = text, tomllib.loads(text)
