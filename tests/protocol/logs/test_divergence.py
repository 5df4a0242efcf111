"""`python -m tests.support.recovery_model 1 1000` runs many more seeds."""

from collections import Counter

import pytest

from tests.support import recovery_model


@pytest.mark.parametrize(
    "seeds", [range(1, 21), pytest.param(range(21, 401), marks=pytest.mark.system)], ids=len
)
def test_whatever_was_accepted_arrives_once_and_both_sides_of_a_task_agree(seeds):
    totals = sum(map(recovery_model.run, seeds), Counter())
    assert all(totals[what] for what in ("restore", "clone", "fill_disk", "sent again", "tasks"))
