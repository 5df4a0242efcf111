"""A table that scrolls. Its cursor holds on to a row, however the rows round it move."""

from collections.abc import Sequence

from attrs import field, frozen

from gossip.cli.tui import cells
from gossip.cli.tui.cells import ACCENT, DIM, Line, span
from gossip.cli.tui.rows import Row

_GAP = 2


@frozen
class Column:
    title: str
    most: int  # its greatest width; for the last, which takes what is left, its least
    spare: int = 0  # when room is short, the highest goes first; 0 never goes


@frozen
class Listing:
    rows: list[Row]
    summary: Line = field(factory=list)
    empty: str = ""  # what to do, when there are no rows
    anchor: int = 0  # the row that matters most, which is shown until the user moves


class Pane:
    def __init__(self, title: str, *columns: Column, fills: bool = True) -> None:
        """One that `fills` takes a share of the rows that no pane needs."""
        self.title, self._columns, self.fills = title, columns, fills
        self.listing = Listing([])
        self._widths = [0] * len(columns)
        self._chosen: str | None = None
        self._at = self._top = 0
        self._height = 1

    @property
    def selected(self) -> Row | None:
        return self.listing.rows[self._at] if self.listing.rows else None

    def fill(self, listing: Listing) -> None:
        self.listing, rows = listing, listing.rows
        whole = [row.cells for row in rows if len(row.cells) > 1]
        self._widths = [
            min(max((cells.width(row[at]) for row in whole), default=0), column.most)
            for at, column in enumerate(self._columns)
        ]
        places = {row.key: at for at, row in enumerate(rows)}
        at = listing.anchor if self._chosen is None else places.get(self._chosen, self._at)
        at = max(min(at, len(rows) - 1), 0)
        if self._chosen is not None:
            self._top += at - self._at  # so that the chosen row stays where it is on the screen
        self._at = at

    def move(self, rows: int = 0, pages: int = 0) -> None:
        last = len(self.listing.rows) - 1
        self._at = max(min(self._at + rows + pages * self._height, last), 0)
        follows = self._at == last == self.listing.anchor  # at the newest row, keep up with it
        self._chosen = None if follows or not self.selected else self.selected.key

    def release(self) -> None:
        self._chosen = None
        self.fill(self.listing)

    def need(self, width: int, titled: bool) -> int:
        rows = self.listing.rows
        return len(rows) + titled if rows else len(cells.wrap(self.listing.empty, width - 2))

    def natural_width(self) -> int:
        pairs = zip(self._widths, self._columns, strict=True)
        return sum(max(width, len(column.title)) + _GAP for width, column in pairs if width)

    def position(self) -> str:
        count = len(self.listing.rows)
        return f"{self._top + 1}-{self._top + self._height}/{count}" if count > self._height else ""

    def draw(self, width: int, height: int, titled: bool, focused: bool) -> list[Line]:
        rows = self.listing.rows
        if not rows:
            return [span(f" {line}", DIM) for line in cells.wrap(self.listing.empty, width - 2)]
        titled &= height > 2
        self._scroll(height - titled)
        widths = self._choose_widths(width - 2, titled)
        titles = [span(column.title, DIM) for column in self._columns]
        lines = [span(" ") + _lay_out(titles, widths)] if titled else []
        for at, row in enumerate(rows[self._top : self._top + self._height], self._top):
            line = _lay_out(row.cells, widths if len(row.cells) > 1 else {0: width - 2})
            is_cursor = focused and at == self._at
            lines.append(
                span("▌", ACCENT) + cells.styled(line, "bold") if is_cursor else span(" ") + line
            )
        return lines

    def _scroll(self, height: int) -> None:
        self._height = max(height, 1)
        top = self._at - 1 if self._chosen is None else self._top
        top = max(min(top, self._at), self._at - self._height + 1)
        self._top = max(min(top, len(self.listing.rows) - self._height), 0)

    def _choose_widths(self, room: int, titled: bool) -> dict[int, int]:
        """By column. Empty ones are left out, and then as many spare ones as must be."""
        *fixed, last = self._columns
        widths = {
            at: max(self._widths[at], len(column.title) * titled)
            for at, column in enumerate(fixed)
            if self._widths[at]
        }

        def left() -> int:
            gaps = len(widths) if self._widths[-1] else len(widths) - 1
            return room - sum(widths.values()) - _GAP * gaps

        for at in sorted(widths, key=lambda at: -fixed[at].spare):
            if left() < min(last.most, self._widths[-1]) and fixed[at].spare:
                del widths[at]
        return widths | ({len(fixed): left()} if left() > 0 and self._widths[-1] else {})


def _lay_out(row: Sequence[Line], widths: dict[int, int]) -> Line:
    return cells.join(span(" " * _GAP), (cells.fit(row[at], room) for at, room in widths.items()))
