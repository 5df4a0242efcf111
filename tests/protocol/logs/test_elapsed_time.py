from functools import reduce

import pytest

from gossip.protocol.logs.elapsed_time import ElapsedTime

DAY = 86400


def after(*days):
    return reduce(ElapsedTime.after, [day * DAY for day in days], ElapsedTime(7 * DAY, 0))


@pytest.mark.parametrize(
    ("readings", "sure"),
    [
        ([1, 2, 3], 3),
        ([3], 1),  # a weekend counts as a day
        ([400], 0),
        ([400, 401], 1),
        ([400, 0, 1], 1),
        ([5, 0] * 20 + [5], 1),
        ([-400, -399, 1], -399),  # what was stamped meanwhile is not old
        (range(400, 407), 6),
        (range(400, 408), 407),  # a clock that stays is believed in the end
    ],
)
def test_only_time_that_surely_passed_counts(readings, sure):
    assert after(*readings).sure == sure * DAY


def test_regular_absences_do_not_add_up():
    weeks = after(*(day for day in range(700) if day % 7 < 5))
    assert weeks.reading - weeks.sure <= 4 * DAY and len(weeks.doubts) <= 2


def test_a_window_shorter_than_a_round_still_passes():
    assert ElapsedTime(window=0.5, reading=0).after(10).after(11).sure == 11
