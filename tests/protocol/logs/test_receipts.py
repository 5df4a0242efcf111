from hypothesis import given
from hypothesis import strategies as st

from gossip.protocol.logs.log import Position, Span
from gossip.protocol.logs.receipts import MAX_SPANS, joined


@given(st.sets(st.integers(1, 40)))
def test_joined_spans_are_few_and_leave_out_nothing(numbers):
    def at(number):
        return Position(number // 10, number)

    spans = joined(Span.of(*at(number)) for number in numbers)
    covered = {n for n in range(1, 41) if any(span.holds(at(n)) for span in spans)}
    assert covered >= numbers and len(spans) <= MAX_SPANS
    assert covered == numbers or len(spans) == MAX_SPANS
