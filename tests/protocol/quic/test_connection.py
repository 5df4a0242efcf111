import random

import pytest

from gossip.protocol.keys.secret import node_id
from gossip.protocol.quic import events, frames, tls
from gossip.protocol.quic.parameters import IDLE_TIMEOUT, MAX_DATAGRAM, MAX_STREAMS, STREAM_WINDOW
from tests.support.quic import Pair, certificate, realm

DATA = random.Random(0).randbytes(300_000)


def test_each_side_learns_the_others_key():
    pair = Pair().connect()
    assert node_id(pair.client.saw(events.Established)[0].certificate) == certificate(b"s").node
    assert node_id(pair.server.saw(events.Established)[0].certificate) == certificate(b"c").node


def test_a_wrong_token_gets_no_answer():
    pair = Pair(client_realm=realm(b"c", token_key=b"guess"))
    pair.run(lambda: pair.client.saw(events.Closed))
    assert pair.server.sent == []


def test_an_outsider_fails_in_the_handshake():
    pair = Pair(client_realm=realm(b"c", gossip=b"x"))
    pair.run(lambda: pair.client.saw(events.Closed) and pair.server.saw(events.Closed))
    assert not pair.client.saw(events.Established) + pair.server.saw(events.Established)


@pytest.mark.parametrize("seed", range(12))
def test_streams_arrive_whole_over_a_bad_path(seed):
    pair = Pair(seed, loss=0.2, jitter=0.03, copies=0.1).connect()
    assert pair.transfer(pair.client, pair.server, DATA) == DATA
    assert pair.transfer(pair.server, pair.client, DATA) == DATA


def test_an_unproven_address_gets_three_times_what_it_sent():
    pair = Pair()
    pair.drop = lambda side, _: side is pair.server or bool(pair.server.sent)
    pair.run(seconds=10)
    assert 0 < sum(pair.server.sent) <= 3 * 2400
    assert sum(pair.server.sent) <= 3 * pair.server.connection.path.received


def test_a_reader_that_stops_holds_up_only_its_own_stream():
    pair = Pair(mtu=65535).connect()
    pair.server.reading = False
    streams = pair.client.connection.streams
    stalled = streams.open()
    streams.write(stalled, bytes(STREAM_WINDOW + 1000), fin=True)
    pair.run(seconds=20)
    assert len(pair.server.received[stalled]) == STREAM_WINDOW
    assert pair.transfer(pair.client, pair.server, b"chat") == b"chat"
    pair.server.connection.streams.consume(stalled, STREAM_WINDOW)
    pair.run(lambda: stalled in pair.server.finished)


def test_streams_past_the_limit_wait_for_others_to_end():
    pair = Pair(loss=0.05).connect()
    streams = pair.client.connection.streams
    for _ in range(MAX_STREAMS + 20):
        streams.write(streams.open(), b"x", fin=True)
    pair.run(seconds=5)
    assert len(pair.server.finished) == MAX_STREAMS
    for stream in pair.server.finished:
        pair.server.connection.streams.write(stream, b"", fin=True)
    pair.run(lambda: len(pair.server.finished) == MAX_STREAMS + 20)


def test_closing_a_stream_resets_both_halves():
    pair = Pair().connect()
    stream = pair.client.connection.streams.open()
    pair.client.connection.streams.write(stream, DATA)
    pair.run(lambda: pair.server.received[stream])
    pair.server.connection.streams.close(stream)
    pair.run(lambda: pair.client.saw(events.StreamStopped) and pair.client.saw(events.StreamReset))
    assert pair.client.connection.streams.unsent(stream) == 0


@pytest.mark.parametrize("mtu", [1200, 1452, 8952, 65488])
def test_the_path_mtu_is_found(mtu):
    pair = Pair(mtu=mtu).connect()
    pair.transfer(pair.client, pair.server, DATA * 20)
    assert pair.client.connection.path.mtu == mtu


def test_a_transfer_survives_the_mtu_shrinking():
    pair = Pair(mtu=8952).connect()
    pair.transfer(pair.client, pair.server, DATA * 5)
    pair.mtu = 1300
    assert pair.transfer(pair.client, pair.server, DATA) == DATA
    assert pair.client.connection.path.mtu == 1200


@pytest.mark.parametrize("mover", ["client", "server"])
def test_a_changed_address_is_validated_and_followed(mover):
    pair = Pair().connect()
    pair.run(seconds=1)
    moved = getattr(pair, mover)
    other = pair.server if moved is pair.client else pair.client
    moved.address = ("10.9.9.9", 9)
    assert pair.transfer(moved, other, DATA) == DATA
    assert other.connection.path.address == moved.address


def test_keys_update_from_either_side():
    pair = Pair(loss=0.05, jitter=0.02).connect()
    for generation, side in enumerate([pair.client, pair.server, pair.client], start=1):
        pair.transfer(pair.server, pair.client, DATA[:30_000])
        pair.transfer(pair.client, pair.server, DATA[:30_000])
        side.connection.update_keys()
        assert pair.transfer(pair.client, pair.server, DATA) == DATA
        assert pair.server.connection.key_generation == generation


def test_datagrams_arrive_and_are_not_resent():
    pair = Pair().connect()
    pair.run(seconds=1)
    pair.loss = 1.0
    pair.client.connection.send_datagram(b"lost")
    pair.run(seconds=0.001)
    pair.loss = 0.0
    pair.client.connection.send_datagram(b"kept")
    pair.run(seconds=5)
    assert pair.server.saw(events.DatagramReceived) == [events.DatagramReceived(b"kept")]


def test_an_idle_connection_lives_on_little_and_a_dead_one_times_out():
    pair = Pair().connect()
    pair.run(seconds=1)
    before = len(pair.capture)
    pair.run(seconds=60)
    assert len(pair.capture) - before <= 32
    assert not pair.client.saw(events.Closed)
    pair.loss = 1.0
    pair.run(seconds=IDLE_TIMEOUT)
    assert pair.client.saw(events.Closed) == [events.Closed("timed out")]


def test_a_close_carries_its_reason():
    pair = Pair().connect()
    pair.client.connection.close("goodbye", pair.now)
    pair.run(lambda: pair.server.connection.finished)
    assert pair.server.saw(events.Closed) == [events.Closed("goodbye")]


def test_what_one_call_leaves_unsent_does_not_wait_for_an_acknowledgement():
    pair = Pair().connect()
    pair.run(seconds=1)
    streams = pair.client.connection.streams
    for _ in range(60):
        streams.write(streams.open(), b"small", fin=True)
    pair.run(seconds=0.015)  # one way takes 10 ms
    assert len(pair.server.finished) == 60


def test_two_closes_that_cross_do_not_answer_each_other_for_long():
    pair = Pair().connect()
    pair.run(seconds=1)
    server = pair.server.connection
    server.close("done", pair.now)
    pair.client.connection.close("done", pair.now)
    [(_, close)] = pair.client.connection.poll_transmit(pair.now)
    answers = 0
    for _ in range(100):
        pair.server.hear(close, pair.client.address, pair.now)
        answers += len(server.poll_transmit(pair.now))
    assert 1 < answers < 10


def test_a_new_address_that_says_little_gets_at_most_three_times_that():
    pair = Pair().connect()
    pair.run(seconds=1)
    pair.client.connection.send_datagram(b"")
    [(_, [datagram])] = pair.client.connection.poll_transmit(pair.now)
    elsewhere = ("10.0.0.9", 9)
    pair.server.hear([datagram], elsewhere, pair.now)
    pair.run(seconds=3)
    sent = sum(len(data) for _, to, data in pair.capture if to == elsewhere)
    assert 0 < sent <= 3 * len(datagram)


def test_first_packets_that_a_nat_drops_do_not_slow_the_connection():
    def seconds(closed_for):
        pair = Pair()
        pair.drop = lambda *_: pair.now < closed_for
        start = pair.connect().now
        pair.transfer(pair.client, pair.server, DATA)
        return pair.now - start

    assert seconds(closed_for=3) == pytest.approx(seconds(closed_for=0), rel=0.2)


def test_a_challenge_is_answered_beside_the_response_that_moves_us():
    pair = Pair().connect()
    pair.run(seconds=1)
    server, moved = pair.server.connection, ("10.9.9.9", 9)
    server.migrate(moved, pair.now)
    [(_, [challenge])] = server.poll_transmit(pair.now)
    [asked] = pair.client.open(challenge)
    payload = frames.PathResponse(asked.data).encode() + frames.PathChallenge(b"c" * 8).encode()
    pair.server.hear(pair.client.seal(payload), moved, pair.now)
    sent = [datagram for _, datagrams in server.poll_transmit(pair.now) for datagram in datagrams]
    assert server.path.address == moved
    assert [frames.PathResponse(b"c" * 8)] in map(pair.client.open, sent)


def test_a_datagram_over_the_limit_ends_the_connection():
    pair = Pair().connect()
    for size in (MAX_DATAGRAM, MAX_DATAGRAM + 1):
        datagrams = pair.client.seal(frames.Datagram(bytes(size)).encode(), number=size)
        pair.server.hear(datagrams, pair.client.address, pair.now)
    pair.server.collect()
    assert len(pair.server.saw(events.DatagramReceived)) == 1 and pair.server.saw(events.Closed)


def test_a_cipher_suite_that_only_openssl_has_fails_the_handshake(monkeypatch):
    monkeypatch.setattr(tls, "SUITES", {})
    pair = Pair()
    pair.run(lambda: pair.client.saw(events.Closed))
    assert "cipher suite" in pair.client.saw(events.Closed)[0].reason
