"""JSON and TOML as people and models write them: fenced, with comments and spare commas."""

import json
import re
import unicodedata
from collections.abc import Callable
from typing import Any
lazy import tomllib

lazy import jsonc

from gossip.protocol.errors import Malformed
lazy from gossip.protocol.pasted import without_repeats

_JSON_START = re.compile(r'\{|//|/\*|\[\s*(?:[]{"\d]|\[\s*[][{"\d])')
_TOML_START = re.compile(r"""\[\[? *[\w."' -]+\]\]? *(?:#.*)?\r?$|[\w"'.-]+ *=""", re.MULTILINE)
_TOML_COMMENTS = re.compile(r"(?:\s*#.*)*\s*")
_FENCE = re.compile(r"\s*(`{3,}|~{3,}) *([\w-]*)[^`]*")
_LANGUAGES = "json", "jsonc", "json5", "toml"
_NEAR = 40
_HERE = "\0"  # marks the place in a line where tomllib gave up
_TOML_SLIPS = frozendict(
    {
        r"\0[\u201c\u201d\u201e\u2018\u2019]": 'use straight double quotes (")',
        r"\0(//|/\*|;)": "a comment starts with #, and a line needs no semicolon",
        r"^\s*\0\{": "write it as TOML, with a line of key = value for each key",
        r"^[^=]*\0": "write key = value, and start a comment with #",
        r"(?i)= *\0(true|false|yes|no|on|off)\b": "write true or false, in lower case",
        r"= *\0 *(#.*)?\r?$": "give it a value, or remove the line",
        r"= *[\d_.]+ *\0[, ]?\w": "write a plain number, with no unit, comma or leading zero",
        r"\0, *\r?$": "remove the comma",
        r"[=\[,] *[\d.]*\0[\w~/.:$]": "put the text in double quotes",
    }
)


def read(text: str, what: str, toml: bool = False) -> Any:
    """The one value in a text. `what` names it in a refusal, as in "the plan"."""
    text = _unfenced(text, what, toml)
    if toml and not _JSON_START.match(text.lstrip()):
        return _parse(tomllib.loads, text, what, "neither a JSON object nor valid TOML")
    return _parse(_json, text, what, "not valid JSON")


def read_toml(text: str, what: str) -> dict[str, Any]:
    return _parse(tomllib.loads, _unfenced(text, what, toml=True), what, "not valid TOML")


def number(value: object) -> object:
    """`2.0` and `"2"` are 2. Whatever is no number stays as it is, to be refused."""
    if isinstance(value, str) and re.fullmatch(r"[0-9]{1,9}(\.[0-9]{1,9})?", value.strip()):
        value = float(value)
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _unfenced(text: str, what: str, toml: bool) -> str:
    text = (text if "\n" in text else text.replace("\r", "\n")).lstrip("\ufeff")
    if _is_data(text, toml) or not (found := _blocks(text, toml)):
        return text
    if len(found) > 1:
        raise Malformed(f"{len(found)} code fences could each hold {what}; keep only one")
    return found[0]


def _parse[T](loads: Callable[[str], T], text: str, what: str, fault: str) -> T:
    try:
        return loads(text)
    except RecursionError:
        raise Malformed(f"{what} is nested too deeply") from None
    except ValueError as error:
        raise Malformed(f"{what} is {fault}: {_cause(error, text)}") from None


def _json(text: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=without_repeats)
    except json.JSONDecodeError:  # a string may hold a line break or a tab as it was typed
        return jsonc.loads(text, object_pairs_hook=without_repeats, strict=False)


def _is_data(text: str, toml: bool) -> bool:
    """If it is, then any fence in it is part of a string."""
    if _JSON_START.match(text.lstrip()):
        return True
    comments = _TOML_COMMENTS.match(text)
    return bool(toml and comments and _TOML_START.match(text, comments.end()))


def _blocks(text: str, toml: bool) -> list[str]:
    """The fenced blocks that hold data, each padded so that its lines keep their numbers."""
    blocks: list[tuple[str, list[str]]] = []
    opening, in_string = "", False
    for number, line in enumerate(text.split("\n"), 1):
        fence = _FENCE.fullmatch(line)
        if not opening:
            if fence:
                opening, in_string = fence[1], False
                blocks.append((fence[2].lower(), ["\n" * number]))
        elif fence and fence[1].startswith(opening) and not fence[2] and not in_string:
            opening = ""
        else:
            blocks[-1][1].append(f"{line}\n")
            if not _JSON_START.match(blocks[-1][1][1].lstrip()):  # long TOML strings hold fences
                in_string ^= bool((line.count('"""') + line.count("'''")) % 2)
    bodies = ((language, "".join(lines)) for language, lines in blocks)
    return [
        body
        for language, body in bodies
        if language in _LANGUAGES or (not language and _is_data(body, toml))
    ]


def _cause(error: ValueError, text: str) -> str:
    cause = str(error)
    if isinstance(error, json.JSONDecodeError):
        # With comments taken out, a line's number may no longer be the one that the user sees.
        is_exact = error.doc[: error.pos] == text[: error.pos]
        near = error.doc[error.pos :].partition("\n")[0].strip()[:_NEAR]
        cause = error.msg.removesuffix(" at") + f" on line {error.lineno}" * is_exact
        cause += f", at {near!r}" if near else ", at the end of a line or of the text"
        if near[:1] in ("\u201c", "\u201d", "\u2018", "'"):
            return f'{cause}; use straight double quotes (")'
        if hidden := _hidden(error.doc[error.pos :]):
            return f"{cause}; {hidden}"
        if near[:1] == "#":
            return f"{cause}; a comment in JSON starts with //"
        if error.msg.startswith("Invalid \\"):
            return f"{cause}; write a backslash twice"
    if re.search(r"\S\s*\n\{", text) and not _is_data(text, toml=True):
        return f"{cause}; remove the words round it, or put it in a code fence"
    return _toml_cause(error) if isinstance(error, tomllib.TOMLDecodeError) else cause


def _toml_cause(error: tomllib.TOMLDecodeError) -> str:
    """tomllib says where it gave up, and seldom why."""
    line = error.doc.split("\n")[error.lineno - 1].strip(" \t\r")
    before, after = error.doc[: error.pos].rpartition("\n")[2], error.doc[error.pos :]
    where = f"on line {error.lineno}, at {line[:_NEAR]!r}" if line else "at the end"
    if hidden := _hidden(after):
        return f"{where}: {hidden}"
    if error.msg.startswith(("Cannot overwrite", "Cannot declare", "Duplicate")):
        return f"{where}: that is given twice; keep one"
    if "\\" in before and error.msg.startswith(("Unescaped", "Invalid hex", "Escaped")):
        return f"{where}: write a backslash twice, or put the text in 'single quotes'"
    if error.msg.startswith("Unclosed"):
        return f"{where}: a comma or a closing bracket is missing before this point"
    if error.msg.startswith(("Unterminated", "Illegal character '\\n", "Expected \"'")):
        return f"{where}: a closing quote is missing"
    marked = before + _HERE + after.partition("\n")[0]
    remedies = (remedy for pattern, remedy in _TOML_SLIPS.items() if re.search(pattern, marked))
    return f"{where}: {next(remedies, error.msg[:1].lower() + error.msg[1:])}"


def _hidden(rest: str) -> str:
    """Advice, if a text starts with a character that looks like a space or like nothing."""
    if not rest or rest[0].isprintable() or rest[0] in "\t\r\n":
        return ""
    name = unicodedata.name(rest[0], "control character").lower()
    return f"there is a {name} (U+{ord(rest[0]):04X}); type that line again"
