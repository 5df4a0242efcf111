"""JSON with comments, edited in place: every byte that an edit does not concern stays."""

import json
import re
from typing import Any

from attrs import define, field

type Keys = tuple[str | int, ...]

_BLANK = re.compile(r"(?:\s+|//[^\n]*|/\*.*?\*/)*", re.DOTALL)
_STRING_OR_COMMENT = re.compile(r'"(?:[^"\\]|\\.)*"|//.*')
_REST_OF_LINE = re.compile(r"(?:[ \t]*(?://[^\r\n]*|/\*.*?\*/))*")
_DECODER = json.JSONDecoder()


@define
class _Node:
    begin: int  # of its key, if it has one
    start: int
    end: int = 0
    comma: int | None = None
    value: Any = None
    children: dict[str | int, _Node] = field(factory=dict)


class Jsonc:
    """Raises `ValueError` for text that is not an object."""

    def __init__(self, text: str) -> None:
        self._newline = "\r\n" if "\r\n" in text else "\n"
        indented = re.search(r'^([ \t]+)"', text, re.MULTILINE)
        self._unit = indented[1] if indented else "  "
        self.text = text
        self._load(text if self._skip(0) < len(text) else f"{text}{{}}{self._newline}")

    @property
    def value(self) -> dict[str, Any]:
        found: dict[str, Any] = self._root.value
        return found

    def put(self, keys: Keys, value: object) -> None:
        """Set a key or an index of something that exists. One past the end appends."""
        parent, text = self._node(keys[:-1]), self.text
        if old := parent.children.get(keys[-1]):
            dumped = self._dump(value, self._margin(old.begin))
            self._load(text[: old.start] + dumped + text[old.end :])
            return
        last = next(reversed(parent.children.values()), None)
        outer = self._margin(parent.start)
        is_spread = last and "\n" in text[parent.start : last.begin]
        margin = self._margin(last.begin) if last and is_spread else outer + self._unit
        label = f"{json.dumps(keys[-1])}: " if isinstance(keys[-1], str) else ""
        new = self._newline + margin + label + self._dump(value, margin)
        if last is None:
            inside = text[parent.start + 1 : parent.end - 1].rstrip()
            new = inside + new + self._newline + outer
            self._load(text[: parent.start + 1] + new + text[parent.end - 1 :])
            return
        after = last.end if last.comma is None else last.comma + 1
        at = self._end_of(_REST_OF_LINE, after)  # a comment stays with the line that it is about
        before, behind = (",", "") if last.comma is None else ("", ",")
        self._load(text[:after] + before + text[after:at] + new + behind + text[at:])

    def remove(self, keys: Keys) -> None:
        parent, text = self._node(keys[:-1]), self.text
        node, siblings = parent.children[keys[-1]], list(parent.children.values())
        begin = len(text[: node.begin].rstrip())
        if node.comma is not None:
            text = text[: node.comma] + text[node.comma + 1 :]
        if text[node.end : self._end_of(_REST_OF_LINE, node.end, text)] or not re.match(
            r"[ \t]*\r?\n", text[node.end :]
        ):
            # What follows on this line must not end up inside a comment on the one above.
            above = _STRING_OR_COMMENT.findall(text[text.rfind("\n", 0, begin) + 1 : begin])
            begin = node.begin if above and above[-1][0] == "/" else begin
        text = text[:begin] + text[node.end :]
        if node.comma is None and len(siblings) > 1 and (comma := siblings[-2].comma) is not None:
            text = text[:comma] + text[comma + 1 :]
        elif len(siblings) == 1 and (rest := text[parent.start + 1 :].lstrip())[0] in "]}":
            text = text[: parent.start + 1] + rest
        self._load(text)

    def _load(self, text: str) -> None:
        self.text = text
        start = self._skip(0)
        self._root = self._parse(start, start)
        if not isinstance(self._root.value, dict):
            raise ValueError("it does not hold an object")
        if (end := self._skip(self._root.end)) < len(text):
            raise json.JSONDecodeError("Extra data", text, end)

    def _parse(self, begin: int, start: int) -> _Node:
        text, node = self.text, _Node(begin, start)
        if not (closer := {"{": "}", "[": "]"}.get(text[start : start + 1])):
            node.value, node.end = _DECODER.raw_decode(text, start)
            return node
        at = self._skip(start + 1)
        while not text.startswith(closer, at):
            key: str | int = len(node.children)
            value_at = at
            if closer == "}":
                key, after = _DECODER.raw_decode(text, at)
                colon = self._skip(after)
                if not isinstance(key, str) or not text.startswith(":", colon):
                    raise json.JSONDecodeError("Expecting a key and a colon", text, at)
                if key in node.children:
                    raise json.JSONDecodeError(f"The key {key!r} comes twice", text, at)
                value_at = self._skip(colon + 1)
            child = node.children[key] = self._parse(at, value_at)
            at = self._skip(child.end)
            if text.startswith(",", at):
                child.comma, at = at, self._skip(at + 1)
            elif not text.startswith(closer, at):
                raise json.JSONDecodeError(f"Expecting ',' or '{closer}'", text, at)
        values = {key: child.value for key, child in node.children.items()}
        node.value, node.end = values if closer == "}" else list(values.values()), at + 1
        return node

    def _node(self, keys: Keys) -> _Node:
        node = self._root
        for key in keys:
            node = node.children[key]
        return node

    def _skip(self, at: int) -> int:
        return self._end_of(_BLANK, at)

    def _end_of(self, pattern: re.Pattern[str], at: int, text: str = "") -> int:
        match = pattern.match(text or self.text, at)
        return match.end() if match else at

    def _margin(self, at: int) -> str:
        line = self.text[self.text.rfind("\n", 0, at) + 1 : at]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def _dump(self, value: object, margin: str) -> str:
        dumped = json.dumps(value, indent=self._unit, ensure_ascii=False)
        return dumped.replace("\n", self._newline + margin)
