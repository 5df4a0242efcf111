"""The demo's work, as a script: `work SECONDS` does a brief, and `check LOW HIGH` a result.

The two count primes by different methods. It imports nothing of gossip, as a worker need not.
"""

import os
import re
import sys
import time
from math import isqrt

_MILLION = 1_000_000
_COUNT = re.compile(r"([\d,]+) primes in (\d+)-(\d+) million")
_RANGE = re.compile(r"Sieve (\d+)-(\d+) million")


def sieve(low: int, high: int) -> int:
    """How many numbers from `low`, and below `high`, have no smaller factor. That includes 1."""
    marks = bytearray([1]) * (high - low)
    for factor in range(2, isqrt(high) + 1):
        first = max(factor * factor, -(-low // factor) * factor) - low
        marks[first::factor] = bytes(len(range(first, len(marks), factor)))
    return sum(marks)


def legendre(limit: int) -> int:
    """How many primes there are up to a limit, without listing them."""
    values = sorted({limit // n for n in range(1, isqrt(limit) + 1)} | {*range(isqrt(limit) + 1)})
    left = {value: max(value - 1, 0) for value in values}
    for p in range(2, isqrt(limit) + 1):
        if left[p] > left[p - 1]:
            for value in (value for value in reversed(values) if value >= p * p):
                left[value] -= left[value // p] - left[p - 1]
    return left[limit]


def work(brief: str, seconds: float) -> str:
    asked = _RANGE.search(brief)
    print("sieving" if asked else "adding up", file=sys.stderr, flush=True)
    time.sleep(seconds)  # where a model would think
    if asked:
        low, high = map(_number, asked.groups())
        # The slip that gets a result sent back: until it is told, it takes 1 for a prime.
        least = 1 if os.environ["GOSSIP_TURN"] == "1" else 2
        count = sieve(max(low * _MILLION, least), high * _MILLION)
    else:
        counts, lows, highs = zip(*(map(_number, m) for m in _COUNT.findall(brief)), strict=True)
        count, low, high = sum(counts), min(lows), max(highs)
    return f"{count:,} primes in {low}-{high} million"


def check(result: str, low: int, high: int) -> str | None:
    """What is wrong with the count for a range of millions, if anything."""
    if not (claim := _COUNT.search(result)):
        return "that is no count of primes"
    error = _number(claim[1]) - (legendre(high * _MILLION) - legendre(low * _MILLION))
    return f"off by {error}: is 1 a prime?" if error else None


def _number(digits: str) -> int:
    return int(digits.replace(",", ""))


if __name__ == "__main__":
    if sys.argv[1] == "work":
        print(work(sys.stdin.read(), float(sys.argv[2])))
    else:
        sys.exit(check(sys.stdin.read(), int(sys.argv[2]), int(sys.argv[3])))
