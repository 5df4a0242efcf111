"""Errors and help are written for a shell. A tool has parameters, and no flags or exit status."""

import re

from gossip.cli.mcp.tools import TOOLS

_PARAMETERS = {"as", "in", "json", *(key for t in TOOLS for key in (*t.parameters, *t.options))}
_SHELLS_OWN = frozendict(
    {
        r"\bexit \d(?= after)": "return",
        r"\bwith status \d ": "",
        r"[;,] [^;,.]*\bexits? (status )?\d[^;.]*": "",
        r",? (or |as )- for stdin| \(- for stdin\)": "",
    }
)
# A whole command in backticks stays: the server's instructions say how to read it.
_FLAG = re.compile(r"`gossip [^`]*`|(?<![\w-])`?--([a-z][a-z-]*)([ =][A-Z][A-Z:]*\b)?`?")


def for_tools(words: str) -> str:
    """A peer's lines, which start with a bar, stay as they are."""
    return "\n".join(line if line[:1] == "|" else _reworded(line) for line in words.split("\n"))


def _reworded(line: str) -> str:
    for pattern, replacement in _SHELLS_OWN.items():
        line = re.sub(pattern, replacement, line)
    return _FLAG.sub(_parameter, line)


def _parameter(found: re.Match[str]) -> str:
    if not found[1]:
        return found[0]
    key = found[1].replace("-", "_")
    key = key.removesuffix("_file") if key.removesuffix("_file") in _PARAMETERS else key
    return f"`{key}`" if key in _PARAMETERS else f"{found[0]} (in a shell)"
