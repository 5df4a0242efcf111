"""JSON and TOML as people and models write them: fenced, with comments and spare commas."""

import json
import re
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


def read(text: str, what: str, toml: bool = False) -> Any:
    """The one value in a text. `what` names it in a refusal, as in "the plan"."""
    text = text.lstrip("\ufeff")
    if not _is_data(text, toml) and (found := _blocks(text, toml)):
        if len(found) > 1:
            raise Malformed(f"{len(found)} code fences could each hold {what}; keep only one")
        text = found[0]
    is_toml = toml and not _JSON_START.match(text.lstrip())
    try:
        return tomllib.loads(text) if is_toml else _json(text)
    except RecursionError:
        raise Malformed(f"{what} is nested too deeply") from None
    except ValueError as error:
        kind = "neither a JSON object nor valid TOML" if is_toml else "not valid JSON"
        raise Malformed(f"{what} is {kind}: {_cause(error, text)}") from None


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
        if near[:1] == "#":
            return f"{cause}; a comment in JSON starts with //"
        if error.msg.startswith("Invalid \\"):
            return f"{cause}; write a backslash twice"
    if re.search(r"^\{", text, re.MULTILINE) and not _is_data(text, toml=True):
        return f"{cause}; remove the words round it, or put it in a code fence"
    return cause
