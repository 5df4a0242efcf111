"""Our entries in a settings file that belongs to the user."""

import json
import os
import re
import shlex
from collections.abc import Callable, Sequence
from functools import partial
from operator import eq
from typing import Any

from attrs import define, field, frozen

from gossip.cli.harnesses.install.jsonc import Jsonc, Keys
from gossip.cli.harnesses.install.ledger import Ledger
from gossip.cli.harnesses.install.toml import Toml
from gossip.protocol.control.hooks import HOOK_TOOL

_BY_PATH = re.compile(r"\"'?/[^\"]*gossip\b|gossip\.cli")
_OPTION = re.compile(r'"--[^"]*"')
_BOM = "\ufeff"


_Document = Jsonc | Toml


@frozen
class _Entry:
    """A table of ours."""

    keys: Keys
    value: dict[str, Any]

    @property
    def label(self) -> str:
        return _dotted(self.keys)

    def places(self, document: _Document) -> list[Keys]:
        return [] if _at(document.value, self.keys) is None else [self.keys]

    def add(self, document: _Document) -> None:
        _merge(document, self.keys, self.value)


@frozen
class _Item:
    """One of ours in a list of the user's, or in a group's list of hooks there."""

    keys: Keys
    name: str
    value: object
    matches: Callable[[Any], bool]
    grouped: bool = False
    matcher: str = ""  # of its group

    @property
    def label(self) -> str:
        return f"{self.name} in {_dotted(self.keys)}"

    def places(self, document: _Document) -> list[Keys]:
        value, lists = document.value, [self.keys]
        if self.grouped:
            lists = [(*place, "hooks") for place in _indices(value, self.keys)]
        return [p for keys in lists for p in _indices(value, keys) if self.matches(_at(value, p))]

    def add(self, document: _Document) -> None:
        group = {"matcher": self.matcher} if self.matcher else {}
        item = {**group, "hooks": [self.value]} if self.grouped else self.value
        if (items := _at(document.value, self.keys)) is None:
            _merge(document, self.keys, [item])
        elif isinstance(items, list):
            document.put((*self.keys, len(items)), item)
        else:
            raise ValueError(f"{_dotted(self.keys)} is not a list")


type _Wanted = _Entry | _Item


@define
class SettingsFile:
    path: str
    gossip: Sequence[str]
    harness: str
    blank: dict[str, Any]  # what the file must hold even with no settings
    ledger: Ledger = field(factory=Ledger)
    kept: list[str] = field(factory=list)  # what the user wrote or changed, and we have left so
    _wanted: list[_Wanted] = field(factory=list)

    def entry(self, keys: Keys, **value: object) -> None:
        self._wanted.append(_Entry(keys, value))

    def server(self, key: str, *options: str, **more: object) -> None:
        args = [*self.gossip[1:], "mcp", *options]
        self.entry((key, "gossip"), command=self.gossip[0], args=args, **more)

    def items(self, keys: Keys, items: list[str]) -> None:
        self._wanted += [_Item(keys, item, item, partial(eq, item)) for item in items]

    def hook(
        self,
        keys: Keys,
        moment: str,
        grouped: bool = True,
        key: str = "command",
        matcher: str = "",
        may_block: bool = False,
        **more: object,
    ) -> None:
        """A hook that `may_block` a tool by failing never fails, even once gossip is removed."""
        command = shlex.join([*self.gossip, "hook", self.harness, moment]) + " || true" * may_block
        value, matches = {"type": "command", key: command, **more}, self._is_hook(moment, key)
        self._wanted.append(_Item(keys, f"the {moment} hook", value, matches, grouped, matcher))

    def mcp_hook(
        self, keys: Keys, moment: str, fields: Sequence[str], matcher: str, **more: object
    ) -> None:
        """A hook that calls our MCP server, with some fields of its payload."""
        given = {"moment": moment} | {name: f"${{{name}}}" for name in fields}
        value = {"type": "mcp_tool", "server": "gossip", "tool": HOOK_TOOL, "input": given, **more}
        matches = self._is_hook(moment, "command")
        self._wanted.append(_Item(keys, f"the {moment} hook", value, matches, True, matcher))

    def _is_hook(self, moment: str, key: str) -> Callable[[Any], bool]:
        """A test for our hook, of either type, wherever gossip was installed."""
        pattern = re.compile(rf"gossip(\.cli)?'? hook {self.harness} {moment}( \|\| true)?$")

        def matches(item: object) -> bool:
            call = (_at(item, keys) for keys in (("server",), ("tool",), ("input", "moment")))
            is_call = [*call] == ["gossip", HOOK_TOOL, moment]
            return is_call or bool(pattern.search(str(_at(item, (key,)))))

        return matches

    def plugged(self, text: str | None) -> str:
        """The file with our entries. Raises `ValueError` if it cannot be understood."""
        bom, document = self._parse(text or "")
        for key in self.blank.keys() - document.value.keys():
            document.put((key,), self.blank[key])
        before = document.value
        ours = self._ours(document)
        for wanted in self._wanted:
            self._plug(document, wanted, ours)
        return text if text and document.value == before else bom + document.text

    def unplugged(self, text: str | None) -> str | None:
        """The file without them, or None if they were all that it held."""
        if text is None:
            self._forget()
            return None
        bom, document = self._parse(text)
        before = document.value
        for wanted in reversed(self._ours(document)):
            while places := wanted.places(document):
                _prune(document, places[0])
        self._forget()
        if document.value == before:
            return text
        is_blank = document.value == self.blank and not re.search("[#/]", document.text)
        return None if is_blank else bom + document.text

    def _plug(self, document: _Document, wanted: _Wanted, ours: list[_Wanted]) -> None:
        label, force = self._label(wanted), self.ledger.force
        places, last = wanted.places(document), self.ledger.before.get(label)
        if places and wanted not in ours:
            self.kept += [wanted.label] if _at(document.value, places[0]) != wanted.value else []
            return
        if places:  # where it is: Codex's trust goes by position
            found = _at(document.value, places[0])
            last = last or _assumed(found, wanted.value)
            if _at(found, ("type",)) == _at(wanted.value, ("type",)) or isinstance(wanted, _Entry):
                value = wanted.value if force else _updated(found, last, wanted.value)
                _merge(document, places[0], value)
            elif (value := wanted.value if force or found == last else found) != found:
                document.put(places[0], value)  # hooks of two types cannot be merged
            self.kept += [] if _holds(value, wanted.value) else [wanted.label]
        elif ours and last and isinstance(wanted.value, str) and not force:
            self.kept.append(f"the removal of {wanted.label}")
        else:
            wanted.add(document)
        self.ledger.after[label] = wanted.value

    def _ours(self, document: _Document) -> list[_Wanted]:
        """Of what we want, that which is there because we put it there."""
        present = [wanted for wanted in self._wanted if wanted.places(document)]
        if self.ledger.force:
            return present
        if self.ledger.before:
            return [wanted for wanted in present if self._label(wanted) in self.ledger.before]
        # With no ledger, a rule is ours if it stands beside a command as `plug` writes them.
        commands = [w for w in present if _is_plain(_at(document.value, w.places(document)[0]), w)]
        return [w for w in present if w in commands or (commands and isinstance(w.value, str))]

    def _label(self, wanted: _Wanted) -> str:
        return f"{os.path.basename(self.path)}: {wanted.label}"

    def _forget(self) -> None:
        for label in list(self.ledger.after):
            if label.startswith(f"{os.path.basename(self.path)}: "):
                del self.ledger.after[label]

    def _parse(self, text: str) -> tuple[str, _Document]:
        kind = Toml if self.path.endswith(".toml") else Jsonc
        return _BOM if text.startswith(_BOM) else "", kind(text.removeprefix(_BOM))


def _is_plain(found: object, wanted: _Wanted) -> bool:
    """Whether it runs gossip by its whole path, with no option or key that we would not give."""
    if not (isinstance(found, dict) and isinstance(wanted.value, dict)):
        return False
    if found == wanted.value:
        return True
    text = json.dumps(found)
    has_option = any(option not in json.dumps(wanted.value) for option in _OPTION.findall(text))
    has_key = found.keys() - wanted.value.keys() - {"command"}
    return bool(_BY_PATH.search(text)) and not (has_option or has_key)


def _assumed(found: Any, wanted: Any) -> Any:
    """What a `plug` that kept no ledger wrote: the command that is there, and our other values."""
    if not (isinstance(found, dict) and isinstance(wanted, dict)):
        return found
    commands = ("type", "command", "args", "bash")
    return {
        key: value if key in commands or _has_grown(value, wanted.get(key)) else wanted.get(key)
        for key, value in found.items()
    }


def _has_grown(found: object, wanted: Any) -> bool:
    """Whether a list of ours has only been added to since."""
    return (
        isinstance(found, list) and isinstance(wanted, list) and wanted[: len(found)] == found != []
    )


def _updated(found: Any, last: Any, wanted: Any) -> Any:
    """What we want, except where the user has changed or removed what we last wrote."""
    if not all(isinstance(value, dict) for value in (found, last, wanted)):
        return wanted if found == last else found
    return {
        key: _updated(found[key], last.get(key), value) if key in found else value
        for key, value in wanted.items()
        if key in found or key not in last
    }


def _holds(found: Any, wanted: Any) -> bool:
    if isinstance(found, dict) and isinstance(wanted, dict):
        return all(_holds(found.get(key), value) for key, value in wanted.items())
    return bool(found == wanted)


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
    while len(keys) > 1 and _holds_one(_at(document.value, keys[:-1])):
        keys = keys[:-1]
    document.remove(keys)


def _holds_one(value: Any) -> bool:
    """A group's matcher means nothing without its hooks."""
    return len(value) == 1 or (isinstance(value, dict) and value.keys() == {"matcher", "hooks"})


def _dotted(keys: Keys) -> str:
    return ".".join(map(str, keys))
