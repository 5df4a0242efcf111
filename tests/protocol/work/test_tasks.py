from collections import deque
from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from gossip.protocol import codec
from gossip.protocol.a2a import Message, Part, Role
from gossip.protocol.errors import Refusal
from gossip.protocol.logs.entries import Entry
from gossip.protocol.work import tasks
from gossip.protocol.work.tasks import MOVES

SAID = Message("m", Role.USER, [Part("words")])
KEYS = b"initiator", b"worker"


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*MOVES, 0, 1, 0, 1]), max_size=25), st.booleans())
def test_both_sides_agree_however_legs_cross(steps, approval):
    """A step is a side's move, or the arrival of the next leg at side 0 or 1."""
    initiator, brief = tasks.begin("0123456789abcdef", KEYS[1], SAID, approval)
    sides, arriving = [initiator, tasks.hear(None, KEYS[0], brief, 0)[0]], [deque(), deque()]

    def deliver(side):
        leg = codec.decode(Entry, codec.encode(arriving[side].popleft()))
        with suppress(Refusal):
            sides[side], report = tasks.hear(sides[side], KEYS[1 - side], leg, 0)
            arriving[1 - side].extend([report] if report else [])

    for step in steps:
        if step in MOVES:
            side = int(MOVES[step].by_worker)
            with suppress(Refusal):
                sides[side], leg = tasks.act(sides[side], step, SAID, 0)
                arriving[1 - side].append(leg)
        elif arriving[step]:
            deliver(step)
    for side in (1, 0):
        while arriving[side]:
            deliver(side)
    assert len({(task.phase, task.revision, task.pending) for task in sides}) == 1
