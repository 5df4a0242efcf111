import pytest
from hypothesis import given
from hypothesis import strategies as st

from gossip.protocol.quic import events, frames, packets, protection
from gossip.protocol.quic.buffers import ReceiveBuffer
from gossip.protocol.quic.packets import Level
from gossip.protocol.quic.space import Received
from gossip.protocol.quic.wire import VARINT_MAX, read_varint, varint
from tests.support.quic import CLIENT, Pair

numbers = st.integers(0, 40) | st.integers(0, VARINT_MAX // 2)
data = st.binary(max_size=100)


@st.composite
def acks(draw):
    edges = sorted(draw(st.sets(st.integers(0, 1000), min_size=2, max_size=20)))
    pairs = zip(edges[::2], edges[1::2], strict=False)
    return frames.Ack([(2 * low, 2 * high) for low, high in pairs], draw(numbers))


any_frame = st.one_of(
    acks(),
    st.builds(frames.Ping),
    st.builds(frames.HandshakeDone),
    st.builds(frames.ResetStream, numbers, numbers, numbers),
    st.builds(frames.StopSending, numbers, numbers),
    st.builds(frames.Crypto, numbers, data),
    st.builds(frames.Stream, numbers, numbers, data, st.booleans()),
    st.builds(frames.MaxData, numbers),
    st.builds(frames.MaxStreamData, numbers, numbers),
    st.builds(frames.MaxStreams, numbers),
    st.builds(frames.PathChallenge, st.binary(min_size=8, max_size=8)),
    st.builds(frames.PathResponse, st.binary(min_size=8, max_size=8)),
    st.builds(frames.Close, numbers, st.text(max_size=20), st.booleans()),
    st.builds(frames.Datagram, data),
)


@given(st.integers(0, VARINT_MAX))
def test_varints_round_trip(value):
    assert read_varint(varint(value), 0) == (value, len(varint(value)))


@given(st.lists(any_frame))
def test_frames_round_trip(sent):
    assert frames.parse_frames(b"\0".join(frame.encode() for frame in sent)) == sent


@given(st.integers(0, 2**50), st.integers(-100, 100), st.sampled_from([8, 16, 24, 32]))
def test_packet_numbers_expand(expected, offset, bits):
    number = max(0, expected + offset)
    assert packets.expand_number(number % 2**bits, bits, expected) == number


@given(st.sampled_from(sorted(protection.SUITES)), st.sampled_from(Level), data.filter(len), data)
def test_packets_round_trip_and_damage_is_caught(suite, level, payload, token):
    keys = protection.SUITES[suite], bytes(32)
    header = packets.short_header(bytes(8), 0)
    if level is not Level.APPLICATION:
        header = packets.long_header(level, bytes(8), b"source", token, len(payload))
    [datagram] = protection.Sealer(*keys).protect(header, 7, [payload])
    [packet] = packets.split_datagram(datagram)
    assert protection.Opener(*keys).unprotect([packet], 0) == [(7, payload, len(datagram))]
    [damaged] = packets.split_datagram(datagram[:-1] + bytes([datagram[-1] ^ 1]))
    assert protection.Opener(*keys).unprotect([damaged], 0) == []


@given(st.lists(st.integers(0, 50), min_size=1))
def test_acknowledgements_name_exactly_what_arrived(arrivals):
    received = Received(0.0)
    fresh = [number for number in arrivals if received.add(number, 0.0)]
    named = [n for low, high in received.poll_ack(0.0).ranges for n in range(low, high + 1)]
    assert sorted(fresh) == named == sorted(set(arrivals))


@given(st.permutations(range(0, 100, 5)))
def test_overlapping_fragments_reassemble(offsets):
    whole, buffer = bytes(range(104)), ReceiveBuffer(1000)
    for offset in offsets:
        buffer.add(offset, whole[offset : offset + 9])
    assert buffer.read() == whole


@given(st.randoms(use_true_random=True))
def test_damaged_datagrams_disturb_nothing(rng):
    pair = Pair().connect()
    for _, _, datagram in pair.capture * 10:
        damaged = bytearray(datagram[: rng.randrange(1, len(datagram) + 200)])
        damaged[rng.randrange(min(len(damaged), 50))] = rng.randrange(256)
        pair.server.hear([bytes(damaged)], CLIENT, pair.now)
    assert pair.transfer(pair.client, pair.server, b"fine") == b"fine"


@pytest.mark.parametrize("level", [Level.INITIAL, Level.APPLICATION])
@given(payloads=st.lists(any_frame.map(lambda f: f.encode()) | data.filter(len), max_size=8))
def test_no_authentic_frame_raises(level, payloads):
    pair = Pair()
    client = pair.client.connection
    if level is Level.INITIAL:
        sealer, _ = protection.initial_keys(client.original_id, is_client=True)
        token = pair.client.realm.token(client.original_id)
        payloads = [payload.ljust(1200, b"\0") for payload in payloads]
        header = packets.long_header(level, client.original_id, client.local_id, token, 1200)
    else:
        pair.connect()
        sealer = protection.Sealer(client.tls.suite, client.tls.secrets[level, True])
        header = packets.short_header(client.peer_id, 0)
    for number, payload in enumerate(payloads, start=100):
        pair.server.hear(sealer.protect(header, number, [payload]), CLIENT, pair.now)
    pair.loss = 1.0
    pair.run(seconds=30)
    assert pair.client.saw(events.Closed)
    assert pair.server.connection is None or pair.server.connection.finished
