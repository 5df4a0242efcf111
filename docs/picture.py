"""Run the demo, and save the live screen at its busiest as demo.svg: `python docs/picture.py`."""

import io
import re
from pathlib import Path

import trio
from rich.console import Console
from rich.segment import SegmentLines
from rich.terminal_theme import TerminalTheme

from gossip.cli.demo.processes import open_processes
from gossip.cli.demo.script import HOME, Script
from gossip.cli.tui import feed, screen
from gossip.cli.tui.state import State
from gossip.protocol.control.caller import Caller

WIDTH, HEIGHT = 150, 25
COLOURS = ["414868", "f7768e", "9ece6a", "e0af68", "7aa2f7", "bb9af7", "7dcfff", "c0caf5"]
THEME = TerminalTheme((26, 27, 38), (208, 214, 240), [tuple(bytes.fromhex(c)) for c in COLOURS])


def is_busiest(state):
    """Some results have passed, and the one that was sent back is being done again."""
    steps = [step for run in state.world.get("runs", ()) for step in run["subtasks"]]
    redone = any(step["attempts"] > 1 and step["state"] == "working" for step in steps)
    return redone and sum(step["state"] == "done" for step in steps) >= 2


async def capture():
    state = State()
    state.focus = state.plans
    async with open_processes() as processes, trio.open_nursery() as nursery:

        def hear(news, _):
            state.hear(news)
            if is_busiest(state):
                nursery.cancel_scope.cancel()

        script = Script(processes, 1.8, print)
        await script.meet()
        nursery.start_soon(feed.follow, str(processes.folder / HOME), Caller(), "", hear)
        await script.perform()
        raise SystemExit("the demo never had such a moment; run this again")
    return screen.draw(state, WIDTH, HEIGHT)


def main():
    console = Console(width=WIDTH, record=True, file=io.StringIO())
    console.print(SegmentLines(trio.run(capture), new_lines=True))
    svg = console.export_svg(title="gossip demo", theme=THEME, unique_id="demo")
    # The picture must fetch no font from another site.
    svg = re.sub(r"@font-face \{.*?\}", "", svg, flags=re.DOTALL)
    svg = svg.replace("Fira Code", "Menlo, DejaVu Sans Mono, Consolas")
    svg = svg.replace("<text ", '<text xml:space="preserve" ').replace(": 20px", ": 20.27px")
    Path(__file__).with_name("demo.svg").write_text(re.sub(r"\n\s+", "\n", svg), encoding="utf-8")


if __name__ == "__main__":
    main()
