"""Whatever we write we can read, and whatever we are given is either read or called malformed."""

import random
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gossip.protocol import codec, pasted
from gossip.protocol.a2a import Message, Part, Role
from gossip.protocol.cipher import SealingKey, digest
from gossip.protocol.errors import Malformed
from gossip.protocol.framing import Deframer, Oversized, frame
from gossip.protocol.keys import invites
from gossip.protocol.keys.hash import GossipHash, Terms
from gossip.protocol.keys.identity import Identity, check_name, name_from
from gossip.protocol.logs.entries import Entry, Profile
from gossip.protocol.logs.log import START, Batch, Header, Log

entropy = random.Random(0).randbytes
ALICE = Identity("alice", bytes(32))
names = st.text().map(lambda text: name_from(text, "x"))
hashes = st.builds(GossipHash, st.binary(min_size=16, max_size=16), st.builds(Terms, names))
json_values = st.recursive(
    st.booleans() | st.integers(-(2**53), 2**53) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)


@given(st.text())
def test_any_text_gives_a_valid_name(text):
    assert check_name(name := name_from(text, "x")) == name


@given(hashes, st.sampled_from(["{}", " `{}`\r\n", '\ufeff"{}"', "“{}”"]), st.booleans())
def test_a_hash_survives_pasting(hash, wrapping, shouting):
    text = str(hash)[:9] + "\n " + str(hash)[9:]
    assert GossipHash.parse(wrapping.format(text.upper() if shouting else text)) == hash


@given(hashes, st.integers(0), st.sampled_from("abcxyz2719!é"))
def test_a_damaged_hash_says_so(hash, at, character):
    text = str(hash)
    at %= len(text)
    for damaged in {text[:at] + character + text[at + 1 :], text[:at]} - {text}:
        with pytest.raises(Malformed, match="damaged"):
            GossipHash.parse(damaged)


@given(st.integers(0, 2**40), st.integers(0, 1000))
def test_an_invite_round_trips(expires, uses):
    hash = GossipHash(bytes(16), Terms("club", creator=ALICE.key))
    invite = invites.Invite.mint(ALICE, hash, entropy(32), (0, expires), uses, entropy)
    assert invites.parse(str(invite)) == invite


@given(st.sampled_from([b"\1", b"\2"]), json_values)
def test_a_well_formed_word_with_any_contents_is_read_or_malformed(version, contents):
    with suppress(Malformed):
        parsed = invites.parse(pasted.write(bytes(16) + version + codec.encode(contents)))
        assert isinstance(parsed, GossipHash | invites.Invite)


@given(st.text(), json_values)
def test_an_entry_round_trips(text, data):
    entry = Entry("msg", Message("id", Role.USER, [Part(text), Part(data=data)]))
    assert codec.decode(Entry, codec.encode(entry)) == entry


@pytest.mark.parametrize(
    "encoded",
    ["d82361 61", "a2616101616102", "81" * 100 + "00", "c249010000000000000000", ""],
    ids=["tag", "duplicate key", "deep", "huge number", "empty"],
)
def test_tricky_cbor_is_malformed(encoded):
    with pytest.raises(Malformed):
        codec.decode(object, bytes.fromhex(encoded))


@given(st.binary(min_size=1), st.sampled_from(["signed", "signature", "payload"]), st.integers(0))
def test_a_batch_with_any_bit_changed_is_refused(payload, part, bit):
    header = Header(Log(b"g" * 16, ALICE.key, b"n" * 16), START, 1, 1, 0, digest(payload))
    parts = codec.plain(Batch.sign(ALICE, header, payload))
    assert Batch(**parts).verify(b"g" * 16) == header
    size = len(parts[part])
    parts[part] = (int.from_bytes(parts[part]) ^ 1 << bit % (8 * size)).to_bytes(size)
    with pytest.raises(Malformed):
        Batch(**parts).verify(b"g" * 16)


@given(st.binary())
def test_only_the_recipient_opens_what_is_sealed(plain):
    sender, recipient, bystander = (SealingKey(entropy(32), entropy) for _ in range(3))
    sealed = sender.seal(recipient.public, plain, b"log")
    assert recipient.open(sealed, b"log") == plain
    with pytest.raises(Malformed):
        bystander.open(sealed, b"log")


@given(st.lists(st.binary(max_size=40)), st.integers(1, 50))
def test_frames_survive_any_chunking(bodies, step):
    stream, frames, found = b"".join(map(frame, bodies)), Deframer(40), []
    for at in range(0, len(stream), step):
        frames.feed(stream[at : at + step])
        found += iter(frames.pop, None)
    assert found == bodies
    frames.feed(frame(bytes(41))[:4])
    with pytest.raises(Oversized):
        frames.pop()


@pytest.mark.parametrize("kind", [list[str], tuple[str, ...]])
def test_a_text_is_not_a_list_of_its_characters(kind):
    assert list(codec.parse(kind, ["ab"])) == ["ab"]
    with pytest.raises(Malformed, match="expected a list"):
        codec.parse(kind, "ab")


def test_a_profile_to_which_nothing_can_be_sealed_is_malformed():
    with pytest.raises(Malformed, match="unusable"):
        codec.parse(Profile, {"name": "mallory", "sealing_key": bytes(32)})
