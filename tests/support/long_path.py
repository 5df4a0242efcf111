"""A path with delay, seeded loss and a bottleneck, between the tun devices end0 and end1.

Usage: long_path.py ONE_WAY_SECONDS LOSS MEGABITS SEED. It ends when stdin closes.
"""

import fcntl
import os
import random
import select
import struct
import sys
import time
from collections import deque
from contextlib import suppress

_TUNSETIFF, _TUN_WITHOUT_HEADER = 0x400454CA, 0x1001


def _device(name):
    device = os.open("/dev/net/tun", os.O_RDWR | os.O_NONBLOCK)
    fcntl.ioctl(device, _TUNSETIFF, struct.pack("16sH22x", name, _TUN_WITHOUT_HEADER))
    return device


def main(delay, loss, megabits, seed):
    left, right = _device(b"end0"), _device(b"end1")
    flights, free_at = {left: deque(), right: deque()}, {left: 0.0, right: 0.0}
    chance = random.Random(seed).random
    print("ready", flush=True)
    while True:
        due = [flight[0][0] for flight in flights.values() if flight]
        timeout = max(min(due) - time.monotonic(), 0) if due else None
        if 0 in select.select([0, left, right], [], [], timeout)[0]:
            return
        now = time.monotonic()
        for source, sink in ((left, right), (right, left)):
            with suppress(OSError):
                while packet := os.read(source, 65536):
                    # The bottleneck queues one round trip's worth.
                    if chance() >= loss and free_at[sink] < now + 2 * delay:
                        free_at[sink] = max(free_at[sink], now) + len(packet) * 8e-6 / megabits
                        flights[sink].append((free_at[sink] + delay, packet))
            while flights[sink] and flights[sink][0][0] <= now:
                with suppress(OSError):  # the device is not up yet
                    os.write(sink, flights[sink].popleft()[1])


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
