"""Laying the state out as lines, for a screen of any size."""

from collections.abc import Sequence

from attrs import frozen

from gossip.cli.tui import cells
from gossip.cli.tui.cells import ACCENT, BAD, DIM, DUE, GOOD, Line, span
from gossip.cli.tui.pane import Pane
from gossip.cli.tui.rows import (
    World,
)
from gossip.cli.tui.state import Prompt, State

_LEAST_WIDTH, _LEAST_HEIGHT = 40, 16
_TWO_COLUMNS = 140  # from this width
_PLAN_WIDTH = 88
_COLUMN_TITLES = 30  # from this height
_KEYS = (
    "tab pane,↑↓ scroll,enter open,g gossip,z zoom,h actors,p pause wakes,? help,"
    "m message,b broadcast,a approve,r revise,c cancel,q quit"
)
_PAGE_KEYS = "esc back,↑↓ scroll,m message,a approve,r revise,c cancel,q quit"
_WELCOME = frozendict(
    {
        "gossip plug": "set up your coding agents",
        "gossip join": "have each agent run this in a repository",
        "gossip create --public": "start a gossip for several machines",
        "gossip demo": "watch five agents run a plan",
    }
)


@frozen
class _Box:
    title: str
    summary: Line
    position: str
    lines: list[Line]
    height: int
    is_focused: bool


def draw(state: State, width: int, height: int) -> list[Line]:
    if width < _LEAST_WIDTH or height < _LEAST_HEIGHT:
        words = f"Enlarge this to {_LEAST_WIDTH}x{_LEAST_HEIGHT}, or press q."
        return _block([span(line) for line in cells.wrap(words, width)], width, height)
    foot = _foot(state, width)
    body = _body(state, width, height - 1 - len(foot), height >= _COLUMN_TITLES)
    return _block([_head(state.world, width), *body, *foot], width, height)


def as_text(state: State, width: int, height: int) -> str:
    """The screen with no colours and no keys."""
    lines = [_head(state.world, width), *_body(state, width, height, titled=True)]
    return "\n".join("".join(segment.text for segment in line).rstrip() for line in lines)


def _block(lines: list[Line], width: int, height: int) -> list[Line]:
    return [cells.fit(lines[at] if at < len(lines) else [], width) for at in range(height)]


def _head(world: World, width: int) -> Line:
    gossips, current = world["gossips"], world["gossip"]
    at = gossips.index(current) if current in gossips else 0
    right = _health(world) + span(" ")
    left = span(" gossip ", f"bold reverse {ACCENT}") + span(" ")
    tabs = [span(f" {g['name']} ", "bold underline" if g == current else DIM) for g in gossips]
    if cells.width(left + right) + sum(map(cells.width, tabs)) > width:
        tabs = [*tabs[at : at + 1], span(len(gossips) > 1 and f" {at + 1}/{len(gossips)}", DIM)]
    return cells.spread(left + cells.join([], tabs), right, width)


def _health(world: World) -> Line:
    if world["trouble"]:
        return span(" disconnected ", f"bold reverse {BAD}")
    if not (health := world["health"])["actors"]:
        return []
    wakes = world["wakes"]
    held = sum(pile["count"] for session in wakes["sessions"] for pile in session["held"])
    colour = BAD if health["down"] else DUE if health["restarts"] else GOOD
    parts = (
        span(wakes["paused"] and " wakes paused ", f"reverse {DUE}"),
        span(held and f"{held} held", DUE),
        span("● ", colour) + span(f"{health['actors']} actors", DIM),
        span(health["down"] and f"{health['down']} down", BAD),
        span(health["restarts"] and f"{health['restarts']} restarts", DUE),
    )
    return cells.join(span("  "), parts)


def _body(state: State, width: int, height: int, titled: bool) -> list[Line]:
    if page := state.page:
        lines = page.draw(width - 2, height - 2)
        return _frame(
            [_Box(page.content.title, [], page.position(), lines, height - 2, True)], width
        )
    if not state.world["gossip"]:
        above = _strip(state, width, height) if state.world["waiting"] else []
        return above + _welcome(state.world, width, height - len(above))
    if state.is_zoomed:
        return _stack([state.focus], state.focus, width, height, True)
    if width < _TWO_COLUMNS:
        return _stack(state.panes, state.focus, width, height, titled)
    wanted = _PLAN_WIDTH if state.plans.listing.rows else _LEAST_WIDTH
    split = min(width // 2, max(wanted, state.peers.natural_width() + 2))
    above = _strip(state, width, height)
    height -= len(above)
    left = _stack([state.peers, state.plans], state.focus, split, height, titled)
    right = _stack([state.tasks, state.messages], state.focus, width - split, height, titled)
    return above + [one + other for one, other in zip(left, right, strict=True)]


def _strip(state: State, width: int, height: int) -> list[Line]:
    """What is waiting, across the top, in at most a third of the screen."""
    rows = min(state.waiting.need(width - 2, titled=False), max(height // 3 - 2, 1))
    return _stack([state.waiting], state.focus, width, rows + 2, titled=False)


def _welcome(world: World, width: int, height: int) -> list[Line]:
    lines: list[Line] = []
    if world["health"]["actors"] or world["trouble"]:
        lines = [span("There is no gossip to show. In another terminal:", "bold"), []]
        lines += [span(f"{run:24}", ACCENT) + span(does) for run, does in _WELCOME.items()]
    margin = span(" " * ((width - max(map(cells.width, lines), default=0)) // 2))
    above: list[Line] = [[]] * ((height - len(lines)) // 2)
    return _block(above + [margin + line for line in lines], width, height)


def _stack(panes: Sequence[Pane], focus: Pane, width: int, height: int, titled: bool) -> list[Line]:
    needs = [pane.need(width - 2, titled) for pane in panes]
    fills = [at for at, pane in enumerate(panes) if pane.fills] or [0]
    weights = [2 if pane is focus else 1 for pane in panes]
    boxes = []
    shares = _share(height - len(panes) - 1, needs, weights, fills)
    for pane, rows in zip(panes, shares, strict=True):
        lines = pane.draw(width - 2, rows, titled, pane is focus)
        summary = pane.listing.summary
        boxes.append(_Box(pane.title, summary, pane.position(), lines, rows, pane is focus))
    return _frame(boxes, width)


def _share(rows: int, needs: list[int], weights: list[int], fills: list[int]) -> list[int]:
    """Rows go first to panes that need them. Spare ones even out, so that borders seldom move."""
    shares = [1] * len(needs)
    for _ in range(rows - len(needs)):
        short = [at for at, need in enumerate(needs) if shares[at] < need]
        if short:
            shares[min(short, key=lambda at: shares[at] / weights[at])] += 1
        else:
            shares[min(fills, key=lambda at: shares[at])] += 1
    return shares


def _frame(boxes: list[_Box], width: int) -> list[Line]:
    """Boxes one above another, each pair sharing a border."""
    lines = []
    for at, box in enumerate(boxes):
        edge = ACCENT if box.is_focused else DIM
        corners = "├┤" if at else "╭╮"
        title = span(f" {box.title} ", f"bold reverse {ACCENT}" if box.is_focused else "bold")
        left = span(f"{corners[0]}─", edge) + title
        left += [*span(" "), *box.summary, *span(" ")] if box.summary else []
        right = span(box.position and f" {box.position} ", DIM) + span(f"─{corners[1]}", edge)
        rule = span("─" * (width - cells.width(left + right)), edge)
        lines.append(cells.spread(left + rule, right, width))
        side = span("│", edge)
        lines += [side + line + side for line in _block(box.lines, width - 2, box.height)]
    return [*lines, span(f"╰{'─' * (width - 2)}╯", ACCENT if boxes[-1].is_focused else DIM)]


def _foot(state: State, width: int) -> list[Line]:
    trouble = state.world["trouble"]
    notice, is_bad = (state.notice, state.is_complaint) if state.notice else (trouble, True)
    said = cells.wrap(notice, width - 2)[:3] if notice else []
    lines = [span(f" {line}", BAD if is_bad else DUE) for line in said]
    if state.prompt:
        return lines + _prompt(state.prompt, width)
    return lines + _keys(_PAGE_KEYS if state.page else _KEYS, width)


def _prompt(prompt: Prompt, width: int) -> list[Line]:
    keys = _keys("y yes,n no" if prompt.is_yes_or_no else "enter send,esc drop", width)
    if prompt.is_yes_or_no:
        return [span(f" {prompt.label}", f"bold {DUE}"), *keys]
    before, after = prompt.typed[: prompt.at][-width:], prompt.typed[prompt.at :][:width]
    while cells.width(span(before)) > width - 8:
        before = before[1:]
    typed = span(before) + span(after[:1] or " ", "reverse") + span(after[1:])
    label = cells.spread(span(f" {prompt.label}", f"bold {ACCENT}"), keys[0] + span(" "), width)
    return [label, span(" > ", ACCENT) + typed]


def _keys(keys: str, width: int) -> list[Line]:
    lines: list[Line] = [[]]
    for key, _, does in (each.partition(" ") for each in keys.split(",")):
        hint = span(f" {key}", f"bold {ACCENT}") + span(f" {does} ", DIM)
        if cells.width(lines[-1] + hint) > width:
            lines.append([])
        lines[-1] += hint
    return lines
