"""Telling a harness that is silent because it has hung from one whose tools are at work."""

import time
from contextlib import suppress

lazy import psutil

_SLACK = 5.0  # a tool's process may start a little before the line that announces it is read


class Children:
    """The processes under a harness, apart from those that it started for itself."""

    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._own: set[int] = set()
        self._cpu: dict[int, float] = {}

    def mark_started(self) -> None:
        """What runs now is the harness itself: its sandbox, its launcher and its servers."""
        self._own = {child.pid for child in self._all()}

    def are_at_work(self, silence: float) -> bool:
        """Whether one has started in the silence, or has computed since we last looked."""
        before, self._cpu, is_new = self._cpu, {}, False
        for child in self._all():
            with suppress(psutil.Error):
                if child.pid not in self._own and child.status() != psutil.STATUS_ZOMBIE:
                    self._cpu[child.pid] = sum(child.cpu_times()[:4])
                    is_new |= child.create_time() > time.time() - silence - _SLACK
        return is_new or any(cpu > before.get(pid, 0) + 1 for pid, cpu in self._cpu.items())

    def _all(self) -> list[psutil.Process]:
        with suppress(psutil.Error, OSError):  # it has just ended
            return psutil.Process(self._pid).children(recursive=True)
        return []
