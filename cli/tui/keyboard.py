"""From a terminal's bytes to keys. What is pasted is text, and never a run of commands."""

import codecs
import re

from attrs import frozen

_PASTE, _PASTE_END = "\x1b[200~", "\x1b[201~"
_KEY = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|O[A-Z])|.", re.DOTALL)
_UNFINISHED = re.compile(r"\x1b(?:\[[0-?]*[ -/]*|O)?")
_SEQUENCES = frozendict(
    {
        "A": "up",
        "B": "down",
        "C": "right",
        "D": "left",
        "H": "home",
        "F": "end",
        "1~": "home",
        "7~": "home",
        "4~": "end",
        "8~": "end",
        "3~": "delete",
        "Z": "shift-tab",
        "5~": "page-up",
        "6~": "page-down",
    }
)
_CONTROLS = frozendict({"\r": "enter", "\n": "enter", "\t": "tab", "\x1b": "esc"})
_CONTROLS |= {"\x7f": "backspace", "\b": "backspace"}


@frozen
class Key:
    name: str  # a character is its own name, and a paste has none
    typed: str = ""


class Keyboard:
    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._rest = ""

    @property
    def is_unsure(self) -> bool:
        """Whether what came last is the escape key, or the start of another. Only time tells."""
        return bool(self._rest) and not self._rest.startswith(_PASTE)

    def time_out(self) -> list[Key]:
        rest, self._rest = self._rest, ""
        return [Key("esc")] if rest == "\x1b" else []

    def feed(self, data: bytes) -> list[Key]:
        rest, keys = self._rest + self._decoder.decode(data), []
        while not _UNFINISHED.fullmatch(rest) and (found := _KEY.match(rest)):
            if found[0] != _PASTE:
                keys.append(_key(found[0]))
                rest = rest[found.end() :]
            elif _PASTE_END in rest:
                pasted, _, rest = rest[found.end() :].partition(_PASTE_END)
                keys.append(Key("", pasted.replace("\r\n", "\n").replace("\r", "\n")))
            else:
                break
        self._rest = rest
        return keys


def _key(sequence: str) -> Key:
    if len(sequence) > 1:
        return Key(_SEQUENCES.get(sequence[2:], ""))
    if sequence in _CONTROLS:
        return Key(_CONTROLS[sequence])
    return Key(f"ctrl-{chr(ord(sequence) + 96)}") if sequence < " " else Key(sequence, sequence)
