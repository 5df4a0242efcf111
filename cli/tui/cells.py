"""Lines of styled text. Every word on the screen passes through `span`, and so cannot act."""

import zlib
from collections.abc import Iterable

from rich.cells import set_cell_size
from rich.console import Console
from rich.segment import Segment
from rich.style import Style
from rich.text import Text

from gossip.protocol import text

type Line = list[Segment]

ACCENT, DIM, GOOD, DUE, BAD = "cyan", "dim", "green", "yellow", "red"
# Mid tones, which can be read on a light background as on a dark one.
_NAME_COLOURS = [f"color({n})" for n in (37, 69, 135, 168, 173, 71, 39, 143, 105, 170, 73)]
# Terminals disagree on the width of joined, tinted and restyled emoji, which would bend borders.
_UNMEASURABLE = dict.fromkeys([0x200D, 0xFE0F, *range(0x1F3FB, 0x1F400)])
_BREAKS = frozendict({ord("\n"): " ", ord("\t"): " "})


def span(words: object, style: str = "") -> Line:
    shown = text.escape(str(words or "")).translate(_BREAKS | _UNMEASURABLE)
    return [Segment(shown, Style.parse(style))] if shown else []


def flat(words: str | None, style: str = "") -> Line:
    """A peer's words, with their spacing taken out."""
    return span(text.line(words or ""), style)


def name(who: str | None) -> Line:
    """A name keeps its colour everywhere."""
    colour = _NAME_COLOURS[zlib.crc32((who or "").encode(errors="replace")) % len(_NAME_COLOURS)]
    return span(who, colour)


def join(between: Line, parts: Iterable[Line]) -> Line:
    line: Line = []
    for part in filter(None, parts):
        line += between + part if line else part
    return line


def width(line: Line) -> int:
    return Segment.get_line_length(line)


def fit(line: Line, room: int) -> Line:
    """Exactly so wide: padded, or cut with an ellipsis."""
    if width(line) <= room:
        return [*line, Segment(" " * (room - width(line)))]
    if room < 1:
        return []
    return [*Segment.adjust_line_length(line, room - 1), *span("…", DIM)]


def spread(left: Line, right: Line, room: int) -> Line:
    """The right part keeps its place, and the left gives way."""
    return fit(fit(left, max(room - width(right), 0)) + right, room)


def styled(line: Line, style: str) -> Line:
    return list(Segment.apply_style(line, post_style=Style.parse(style)))


def wrap(words: str, room: int) -> list[str]:
    safe = text.escape(words).translate(_UNMEASURABLE).removesuffix("\n")
    lines = Text(safe).wrap(Console(width=room), max(room, 2), overflow="fold", tab_size=4)
    return [set_cell_size(line.plain, room).rstrip() for line in lines]


def bar(share: float, length: int, colour: str) -> Line:
    filled = int(share * length)
    return span("━" * filled, colour) + span("─" * (length - filled), DIM)
