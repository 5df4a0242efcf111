import math

from gossip.protocol.quic.congestion import Cubic, Rtt
from gossip.protocol.quic.frames import Ack
from gossip.protocol.quic.packets import Level
from gossip.protocol.quic.recovery import Recovery
from gossip.protocol.quic.space import Sent, Space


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


def sending(times):
    recovery, space = Recovery(), Space(Level.APPLICATION)
    space.next_number = len(times)
    recovery.handle_sent(space, [Sent(n, time, 1200, ()) for n, time in enumerate(times)])
    return recovery, space


def test_packets_sent_on_the_old_path_say_nothing_of_the_new():
    recovery, space = sending([1.0] * 10)
    recovery.restart(1.001)
    recovery.handle_ack(space, Ack([(9, 9)], 0), 1.002)
    assert len(recovery.detect_lost(space, 1.002)) == 7
    assert recovery.rtt.minimum == math.inf and recovery.congestion.window == Cubic().window


def test_a_long_silence_shrinks_the_window_and_forgets_the_least_round_trip():
    recovery, space = sending([0.0, 1.0, 5.0, 6.0, 6.0, 6.0])
    recovery.handle_ack(space, Ack([(0, 0)], 0), 0.01)
    recovery.handle_ack(space, Ack([(3, 5)], 0), 6.25)
    recovery.detect_lost(space, 6.25)
    assert recovery.congestion.window == 2400 and recovery.rtt.minimum == 0.25
