"""Ending the processes that a program started in sessions of their own, such as a server.

They have left its process group and its family, but still carry a variable that it was given.
This file also runs as a script, for a guard whose parent was killed.
"""

import os
import sys
import time
from collections.abc import Collection
from contextlib import suppress

lazy import psutil

_BUSY = ("running", "disk-sleep")


class Strays:
    def __init__(self) -> None:
        self.mark = f"GOSSIP_STARTED_{os.urandom(8).hex()}"  # a name, so that marks can nest
        self._earlier = frozenset(psutil.pids())

    def end(self) -> None:
        _end(self.mark, self._earlier)


def _end(mark: str, seen: Collection[int]) -> None:
    is_settled = False
    while not is_settled:  # one may fork just before it is killed
        new, is_settled = set(psutil.pids()).difference(seen), True
        seen = new.union(seen)
        for pid in new:
            with suppress(psutil.Error, OSError):  # it has ended, or is another user's
                process = psutil.Process(pid)
                if mark in _variables(process):
                    process.kill()
                    is_settled = False


def _variables(process: psutil.Process) -> Collection[str]:
    """A process shows none for a moment while it changes its program."""
    for _ in range(10):
        if (found := process.environ()) or process.status() not in _BUSY:
            return found
        time.sleep(0.002)
    return ()


if __name__ == "__main__":
    _end(sys.argv[1], ())
