"""Putting words on a screen. Whatever a peer wrote goes through `line`, `quote` or `as_json`."""

lazy from collections.abc import Iterable, Sequence
lazy from unicodedata import category, east_asian_width

from gossip.protocol import quick_json

# Controls, line separators, and the marks that reorder text: all that can make text act.
_ACTIVE = [*range(0x20), *range(0x7F, 0xA0), *range(0x2028, 0x202F), *range(0x2066, 0x206A)]
_ESCAPES = {code: f"\\x{code:02x}" if code < 0x100 else f"\\u{code:04x}" for code in _ACTIVE}
_IN_BODIES = {code: escape for code, escape in _ESCAPES.items() if chr(code) not in "\n\t"}
_IN_JSON = {code: f"\\u{code:04x}" for code in _ACTIVE}
_MARGIN = "| "


def line(text: str, width: int = 0) -> str:
    """Text on one line, cut to a width if one is given."""
    flat = " ".join(text.split()).translate(_ESCAPES)
    return flat[: width - 1] + "…" if 0 < width < len(flat) else flat


def escape(text: str) -> str:
    """Text that keeps its lines, and cannot drive a terminal."""
    return text.replace("\r\n", "\n").translate(_IN_BODIES)


def quote(text: str) -> str:
    """A body. Every line has a margin, so that none can pass for one of ours."""
    return _MARGIN + escape(text).removesuffix("\n").replace("\n", "\n" + _MARGIN)


def as_json(value: object) -> str:
    dumped = quick_json.dumps(value)
    return dumped if dumped.isprintable() else dumped.translate(_IN_JSON)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def size(count: float) -> str:
    for unit in ("B", "KiB", "MiB"):
        if count < 1024:
            return f"{count:.4g} {unit}"
        count /= 1024
    return f"{count:.4g} GiB"


def money(dollars: float) -> str:
    return f"${dollars:,.2f}" if dollars >= 0.1 or not dollars else f"${max(dollars, 1e-4):.4f}"


def age(seconds: float) -> str:
    for unit, length in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= length:
            return f"{seconds // length:.0f}{unit}"
    return f"{max(seconds, 0):.0f}s"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Aligned columns. Those that are empty in every row are left out."""
    cells = [["" if cell is None else line(str(cell)) for cell in row] for row in rows]
    columns = [column for column in zip(header, *cells, strict=True) if any(column[1:])]
    return "\n".join("  ".join(row).rstrip() for row in zip(*map(_pad, columns), strict=True))


def _pad(column: Sequence[str]) -> list[str]:
    widest = max(map(width, column))
    return [cell + " " * (widest - width(cell)) for cell in column]


def width(text: str) -> int:
    """The cells that a line takes on a terminal."""
    if text.isascii():
        return len(text)
    seen = (character for character in text if category(character) not in ("Mn", "Me", "Cf"))
    return sum(2 if east_asian_width(character) in "WF" else 1 for character in seen)


def cut(line: str, room: int) -> str:
    """A line that takes at most so many cells."""
    if width(line) <= room:
        return line
    line = line[: max(room - 1, 0)]
    while line and width(line) >= room:
        line = line[:-1]
    return line + "…"


def lines(*parts: object) -> str:
    """The parts that have something to say, one to a line."""
    return "\n".join(str(part) for part in parts if part)
