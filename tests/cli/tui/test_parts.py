import json
import random

import pytest
import trio
from rich.cells import cell_len

from gossip.cli.output.terminal import paint
from gossip.cli.tui import screen
from gossip.cli.tui.keyboard import Key, Keyboard
from gossip.cli.tui.state import State
from tests.support.world import Agent


class Watcher:
    """Stands where the control socket would, and applies what `watch` sends."""

    def __init__(self, home):
        self.state, self.sent, self._heard = State(), [], trio.Event()
        self._agent = Agent(home, "person")
        self._agent._call.connection.send = self._send

    async def run(self):
        await self._agent("watch")

    async def _send(self, body):
        self.sent.append(json.loads(body))
        self.state.hear(self.sent[-1])
        self._heard.set()

    async def until(self, is_so):
        while not (self.sent and is_so(self.state.world)):
            self._heard = trio.Event()
            await self._heard.wait()


@pytest.fixture
async def watched(world, nursery):
    [alice] = await world.gossip("alice")
    bob = Agent(alice.home, "ボブ")
    await bob("join", hash=(await alice("status"))["gossips"][0]["hash"])
    watcher = Watcher(alice.home)
    nursery.start_soon(watcher.run)
    await watcher.until(bool)
    return alice, bob, watcher


async def test_a_flood_is_sent_as_few_bounded_changes(watched):
    alice, _, watcher = watched
    began = trio.current_time()
    for batch in range(100):
        await alice("send", messages=[f"{batch} {'x' * 1000}"] * 10)
    await watcher.until(lambda world: world["messages"][-1]["text"].startswith("99 "))
    assert len(watcher.sent) <= 3 + (trio.current_time() - began) / 0.08
    assert len(watcher.state.world["messages"]) == 200
    assert len(json.dumps(watcher.sent[-1])) < 150_000
    assert "tasks" not in watcher.sent[-1]


async def test_the_cursor_keeps_its_task_and_any_size_is_filled_exactly(watched):
    alice, bob, watcher = watched
    state, brief = watcher.state, {"text": "宽 👨‍👩‍👧 e\u0301 \x1b[2J\n" * 20}
    ids = [(await alice("task.send", peer=bob.name, content=brief))["task"] for _ in range(30)]
    await watcher.until(lambda world: len(world["tasks"]) == 30)
    state.tasks.move(3)
    chosen = state.tasks.selected.key
    await bob("task.act", id=ids[-1], verb="ask", content={"text": "which?"})
    await watcher.until(lambda world: any(task["awaiting"] for task in world["tasks"]))
    assert state.tasks.listing.rows[0].key == ids[-1]
    assert state.tasks.selected.key == chosen
    chance = random.Random(1)
    for _ in range(60):
        width, height = chance.randint(1, 220), chance.randint(1, 60)
        state.turn(1)
        lines = ["".join(s.text for s in line) for line in screen.draw(state, width, height)]
        assert [cell_len(line) for line in lines] == [width] * height
        assert all(line.isprintable() for line in lines)


def test_keys_are_the_same_however_their_bytes_are_split():
    typed = "é\x1b[A\x1b[200~q\x1b[Ay\r\n\x1b[201~\x1bOB\x15".encode()
    keyboard = Keyboard()
    expected = [Key("é", "é"), Key("up"), Key("", "q\x1b[Ay\n"), Key("down"), Key("ctrl-u")]
    assert keyboard.feed(typed) == expected
    assert [key for byte in typed for key in keyboard.feed(bytes([byte]))] == expected
    assert keyboard.feed(b"\x1b") == [] and keyboard.time_out() == [Key("esc")]


def test_a_peers_words_get_none_of_our_colours():
    assert paint("| done: `gossip stop`").endswith("\x1b[0mdone: `gossip stop`")
    assert paint("task 1: failed") == "task 1: \x1b[31mfailed\x1b[0m"
