import os
import select
import tracemalloc

import pytest

from gossip.actors.programs import process


async def test_a_flood_is_not_kept_by_its_error(tmp_path, monkeypatch):
    monkeypatch.setattr(process, "MAX_OUTPUT", 8 << 20)
    tracemalloc.start()
    try:
        with pytest.raises(process.Flood) as flood:
            await process.run(["yes"], b"", tmp_path, {"PATH": "/usr/bin:/bin"})
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert flood.traceback and held < 2 << 20


async def test_a_program_answers_each_line_as_it_comes_and_ends_with_the_talk(tmp_path):
    heard = []

    async def talk(pipe):
        for line in (b"one\n", b"two\n"):
            await pipe.send(line)
            heard.append(await pipe.read_line())

    ended = await process.converse(["cat"], None, tmp_path, {"PATH": "/usr/bin:/bin"}, talk)
    assert heard == [b"one\n", b"two\n"]
    assert ended.status < 0


async def test_a_last_line_needs_no_line_break(tmp_path):
    async def talk(pipe):
        return b"|".join([await pipe.read_line() for _ in range(3)])

    ended = await process.converse(["cat"], b"a\nb", tmp_path, {"PATH": "/usr/bin:/bin"}, talk)
    assert ended.output == b"a\n|b|"


async def test_a_child_in_a_session_of_its_own_ends_with_the_program(tmp_path):
    os.mkfifo(tmp_path / "held")
    script = "mkfifo up; setsid sh -c 'echo > up; exec sleep 99' >held 2>&1 & cat up"
    with os.fdopen(os.open(tmp_path / "held", os.O_RDONLY | os.O_NONBLOCK), "rb") as held:
        await process.run(process.shell(script), b"", tmp_path, {"PATH": "/usr/bin:/bin"})
        assert select.select([held], [], [], 30)[0] and held.read() == b""
