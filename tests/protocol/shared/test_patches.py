import tracemalloc

import pytest

from gossip.protocol.errors import Refusal
from gossip.protocol.shared import patches


@pytest.mark.parametrize(
    ("patch", "refusal"),
    [
        ({"a": [{}] * 20_000}, "a value is over"),
        ({str(number): 1 for number in range(20_000)}, "the merge is too large"),
    ],
)
def test_refusing_a_patch_takes_little_memory_for_each_value(monkeypatch, patch, refusal):
    monkeypatch.setattr(patches, "MAX_VALUE", 1000)
    monkeypatch.setattr(patches, "MAX_TOTAL", 10_000)
    tracemalloc.start()
    try:
        with pytest.raises(Refusal, match=refusal):
            patches.leaves("state", patch)
        assert tracemalloc.get_traced_memory()[1] < 20_000 * 100
    finally:
        tracemalloc.stop()
