from gossip.protocol.quic.congestion import Cubic, Rtt


def reductions(one_in, round_trip):
    """How many of 50 losses count as congestion, on a path whose least round trip is 100 ms."""
    cubic, rtt, count = Cubic(), Rtt(), 0
    rtt.sample(0.1, 0)
    for _ in range(30):
        rtt.sample(round_trip, 0)
    for _ in range(50):
        cubic.handle_acked(one_in * cubic.packet_size, 0, 0, 0)
        count += not cubic.excuses(1, rtt)
    return count


def test_rare_losses_with_no_queue_are_noise():
    assert reductions(one_in=100, round_trip=0.105) == 0


def test_a_queue_or_frequent_losses_are_congestion():
    assert reductions(one_in=100, round_trip=0.15) == 50
    assert reductions(one_in=20, round_trip=0.1) > 40
