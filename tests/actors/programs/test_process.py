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
