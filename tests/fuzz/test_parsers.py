import random

import pytest

from tests.fuzz.targets import TARGETS


@pytest.mark.parametrize("target", TARGETS, ids=lambda target: target.__name__)
def test_damaged_input_raises_only_what_its_parser_promises(target):
    (mutate, seeds), rng = TARGETS[target], random.Random(1)
    inputs = {mutate(rng.choice(seeds), rng) for _ in range(120)}
    assert len(inputs) > 30
    for data in inputs:
        target(data)
