"""Our entries in a settings file that belongs to the user."""

import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from operator import eq
from typing import Any

from attrs import define, field, frozen

from gossip.cli.harnesses.install.jsonc import Jsonc, Keys
from gossip.cli.harnesses.install.toml import Toml

_BOM = "\ufeff"


_Document = Jsonc | Toml


@frozen
class _Entry:
    """A table that is ours. Keys that the user adds to it stay until it is removed."""

    keys: Keys
    value: dict[str, Any]

    def add(self, document: _Document) -> None:
        _merge(document, self.keys, self.value)

    def remove(self, document: _Document) -> None:
        if _at(document.value, self.keys) is not None:
            _prune(document, self.keys)


@frozen
class _Item:
    """One of ours in a list of the user's, or in a group's list of hooks there."""

    keys: Keys
    value: object
    is_ours: Callable[[Any], bool]
    grouped: bool = False

    def add(self, document: _Document) -> None:
        if place := next(self._places(document), None):
            _merge(document, place, self.value)  # where it is: Codex's trust goes by position
            return
        item = {"hooks": [self.value]} if self.grouped else self.value
        if (items := _at(document.value, self.keys)) is None:
            _merge(document, self.keys, [item])
        elif isinstance(items, list):
            document.put((*self.keys, len(items)), item)
        else:
            raise ValueError(f"{_dotted(self.keys)} is not a list")

    def remove(self, document: _Document) -> None:
        while place := next(self._places(document), None):
            _prune(document, place)

    def _places(self, document: _Document) -> Iterator[Keys]:
        value, lists = document.value, [self.keys]
        if self.grouped:
            lists = [(*place, "hooks") for place in _indices(value, self.keys)]
        return (p for keys in lists for p in _indices(value, keys) if self.is_ours(_at(value, p)))


@define
class SettingsFile:
    path: str
    gossip: Sequence[str]
    harness: str
    blank: dict[str, Any]  # what the file must hold even with no settings
    _wanted: list[_Entry | _Item] = field(factory=list)

    def entry(self, keys: Keys, **value: object) -> None:
        self._wanted.append(_Entry(keys, value))

    def server(self, key: str, **more: object) -> None:
        self.entry((key, "gossip"), command=self.gossip[0], args=[*self.gossip[1:], "mcp"], **more)

    def items(self, keys: Keys, items: list[str]) -> None:
        self._wanted += [_Item(keys, item, partial(eq, item)) for item in items]

    def hook(
        self, keys: Keys, moment: str, grouped: bool = True, key: str = "command", **more: object
    ) -> None:
        words = ["hook", self.harness, moment]
        pattern = re.compile(rf"gossip(\.cli)?'? {' '.join(words)}$")  # wherever it was installed

        def is_ours(item: object) -> bool:
            return isinstance(item, dict) and bool(pattern.search(str(item.get(key))))

        value = {"type": "command", key: shlex.join([*self.gossip, *words]), **more}
        self._wanted.append(_Item(keys, value, is_ours, grouped))

    def plugged(self, text: str | None) -> str:
        """The file with our entries. Raises `ValueError` if it cannot be understood."""
        bom, document = self._parse(text or "")
        for key in self.blank.keys() - document.value.keys():
            document.put((key,), self.blank[key])
        before = document.value
        for wanted in self._wanted:
            wanted.add(document)
        return text if text and document.value == before else bom + document.text

    def unplugged(self, text: str | None) -> str | None:
        """The file without them, or None if they were all that it held."""
        if text is None:
            return None
        bom, document = self._parse(text)
        before = document.value
        for wanted in reversed(self._wanted):
            wanted.remove(document)
        if document.value == before:
            return text
        is_blank = document.value == self.blank and not re.search("[#/]", document.text)
        return None if is_blank else bom + document.text

    def _parse(self, text: str) -> tuple[str, _Document]:
        kind = Toml if self.path.endswith(".toml") else Jsonc
        return _BOM if text.startswith(_BOM) else "", kind(text.removeprefix(_BOM))


def _at(value: Any, keys: Keys) -> Any:
    for key in keys:
        if isinstance(key, str) and not isinstance(value, dict):
            return None
        value = value.get(key) if isinstance(key, str) else value[key]
    return value


def _indices(value: object, keys: Keys) -> list[Keys]:
    items = _at(value, keys)
    return [(*keys, index) for index in range(len(items))] if isinstance(items, list) else []


def _merge(document: _Document, keys: Keys, value: object) -> None:
    old, parent = _at(document.value, keys), _at(document.value, keys[:-1])
    if isinstance(old, dict) and isinstance(value, dict):
        for key, inner in value.items():
            _merge(document, (*keys, key), inner)
    elif parent is None:
        _merge(document, keys[:-1], {keys[-1]: value})
    elif isinstance(keys[-1], str) and not isinstance(parent, dict):
        raise ValueError(f"{_dotted(keys[:-1])} is not an object")
    elif old != value:
        document.put(keys, value)


def _prune(document: _Document, keys: Keys) -> None:
    """Remove something, along with whatever held nothing else."""
    while len(keys) > 1 and len(_at(document.value, keys[:-1])) == 1:
        keys = keys[:-1]
    document.remove(keys)


def _dotted(keys: Keys) -> str:
    return ".".join(map(str, keys))
