"""What every broadcast peer shares: orders on stdin, and reports on stdout, as JSON lines."""

import json
import mmap
import struct
import sys
import time

SIZE = 256
_STAMP = struct.Struct("dI")


def say(**report):
    print(json.dumps(report), flush=True)


def next_order():
    line = sys.stdin.readline()
    return json.loads(line) if line else None


class Tally:
    """Counts what arrives, in a file that the sender maps too, so that it can hold back."""

    def __init__(self):
        path, self._slot, self._nodes = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
        with open(path, "r+b") as file:
            self._counts = memoryview(mmap.mmap(file.fileno(), 0)).cast("I")
        self._delays, self._last = [], 0.0

    def message(self, number):
        return _STAMP.pack(time.monotonic(), number).ljust(SIZE, b"x")

    def heard(self, data):
        self._last = time.monotonic()
        self._delays.append(self._last - _STAMP.unpack_from(data)[0])
        self._counts[self._slot] += 1

    def slowest(self):
        return min(self._counts[1 : self._nodes])

    def report(self):
        say(delays=self._delays, last=self._last)
        self._delays, self._counts[self._slot] = [], 0

    async def send(self, broadcast, sleep, count, gap=0, window=0):
        began = time.monotonic()
        for number in range(count):
            held = time.monotonic()
            while window and number - self.slowest() >= window and time.monotonic() < held + 0.05:
                await sleep(0.0002)
            await broadcast(self.message(number))
            if gap:
                await sleep(gap)
        say(began=began)
