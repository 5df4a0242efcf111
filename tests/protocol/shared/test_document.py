import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gossip.protocol import codec
from gossip.protocol.errors import Malformed, Refusal
from gossip.protocol.keys.identity import Identity
from gossip.protocol.shared import document
from gossip.protocol.shared.document import Deferred, Documents, Write, merged
from gossip.protocol.shared.patches import dump

GOSSIP = bytes(16)
KEYS = st.sampled_from("abc")
LEAVES = st.none() | st.integers(0, 3) | st.just([None, {"k": None}])
VALUES = st.recursive(LEAVES, lambda inner: st.dictionaries(KEYS, inner), max_leaves=4)
PATCHES = st.dictionaries(KEYS, VALUES)


class Replica(Documents):
    def __init__(self, number):
        super().__init__(GOSSIP, bytes([number]) * 16, [])
        self.identity = Identity("m", bytes([number]) * 32)

    def change(self, patch):
        self.poll_changes()
        self.merge(self.identity, "state", patch, 0)
        return list(self.poll_changes().added.values())

    def take(self, writes):
        for write in list(writes):
            write = Write.read(write.signed)
            write.verify(GOSSIP)
            self.handle_write(write, 0)

    def forged(self, path, value=b"1", clock=1):
        return Write.sign(self.identity, GOSSIP, bytes(16), clock, 0, path, value)


@pytest.mark.parametrize(
    ("before", "patch", "after"),
    [
        ({"a": {"b": 1, "c": 2}}, {"a": {"b": None}}, {"a": {"c": 2}}),
        ({"a": [1]}, {"a": {"b": None}}, {"a": {}}),
        ({"a": {"b": 1}}, {"a": {}}, {"a": {"b": 1}}),
        ({"a": {"b": 1}}, {"a": [None]}, {"a": [None]}),
        ({}, {"a": {"b": {"c": None}}}, {"a": {"b": {}}}),
    ],
)
def test_merges_follow_rfc_7386(before, patch, after):
    replica = Replica(1)
    replica.change(before)
    replica.change(patch)
    assert replica.value("state") == merged(before, patch) == after


@given(st.lists(PATCHES, max_size=8), st.booleans())
def test_one_writer_sees_plain_merge_patches(patches, sweeping):
    replica, expected = Replica(1), {}
    with pytest.MonkeyPatch.context() as patched:
        patched.setattr(document, "_SWEEP_AFTER", -100 if sweeping else 100)
        for patch in patches:
            replica.change(patch)
            expected = merged(expected, patch)
            assert replica.value("state") == expected


@given(st.lists(st.tuples(st.integers(0, 2), PATCHES, st.booleans()), max_size=8), st.integers())
def test_any_order_of_arrival_gives_the_same_bytes(steps, seed):
    replicas, writes = [Replica(n) for n in range(4)], []
    for number, patch, informed in steps:
        replicas[number].take(writes if informed else [])
        writes += replicas[number].change(patch)
    for replica in replicas:
        replica.take(random.Random(seed + replica.identity.key[0]).sample(writes, len(writes)))
    assert len({(repr(r.value("state")), frozenset(r.writes)) for r in replicas}) == 1


def test_deleted_keys_take_no_room_and_do_not_come_back_from_an_absent_member():
    busy, absent = Replica(1), Replica(2)
    absent.take(busy.change({"old": 1, "kept": 2}))
    absent.change({"made far away": 3})
    busy.change({"old": None})
    for number in range(3000):
        busy.change({f"job {number}": "x", f"job {number - 1}": None})
    assert len(busy.writes) < 800
    busy.take(absent.writes.values())
    absent.take(busy.writes.values())
    expected = {"job 2999": "x", "kept": 2, "made far away": 3}
    assert busy.value("state") == absent.value("state") == expected


def test_a_huge_clock_cannot_freeze_a_key():
    replica, liar = Replica(1), Replica(2)
    with pytest.raises(Deferred):
        replica.take([liar.forged(("state", "k"), clock=2**61)])
    replica.take([liar.forged(("state", "k"), clock=2**32)])
    replica.change({"k": "mine"})
    assert replica.value("state") == {"k": "mine"}


def test_a_sweep_cannot_swallow_later_writes():
    replica = Replica(1)
    [first] = replica.change({"k": 1})
    replica.take([Replica(2).forged((), codec.encode({"seen": {first.writer: 2**40}}), clock=2)])
    replica.change({"k": 2})
    assert replica.value("state") == {"k": 2}


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (("meta", "cards", "f", "name"), b"1"),
        (("meta",), b""),
        (("state", "k"), b"NaN"),
        (("state", "k"), b'"\\ud800"'),
        (("state", "k"), b"[" * 5000),
        (("state", None), b"1"),
        ((), b"junk"),
    ],
)
def test_writes_out_of_shape_are_refused(path, value):
    with pytest.raises(Malformed):
        Replica(1).take([Replica(2).forged(path, value)])


def test_a_write_cannot_be_altered():
    [write] = Replica(1).change({"k": 1})
    with pytest.raises(Malformed):
        Write.read(write.signed[:-1] + b"2").verify(GOSSIP)


def test_a_full_share_refuses_the_whole_merge_and_leaves_room_for_others():
    greedy, other, big = Replica(1), Replica(2), "x" * 1_000_000
    other.take(greedy.change({str(n): big for n in range(8)}))
    before = dump(greedy.value("state"))
    with pytest.raises(Refusal, match="share"):
        greedy.change({"a": 1, "more": big})
    assert dump(greedy.value("state")) == before
    assert other.change({"more": big}) and greedy.change({"0": None, "more": big})
    with pytest.raises(Deferred):
        other.take(greedy.forged(("state", f"x{n}"), dump(big), 99 + n) for n in range(10))
