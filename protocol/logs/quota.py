"""Bounds on what never expires: the number of logs, and the bytes of registers.

Messages are bounded by dropping the oldest. These cannot be dropped, so they are refused instead.
"""

from collections import Counter
from collections.abc import Iterable

from gossip.protocol.logs.log import Log, LogId

MAX_LOGS = 50_000
MAX_LOGS_PER_KEY = 256  # for one audience: everyone, or one recipient
MAX_REGISTER_BYTES = 128 << 20
MAX_REGISTER_BYTES_PER_KEY = 8 << 20
_SMALL = 1024  # a profile or a receipt, for which there is room however large the others grow


class Quota:
    def __init__(self, logs: Iterable[tuple[Log, int]]) -> None:
        self._sizes: dict[LogId, int] = {}
        self._logs: Counter[tuple[bytes, bytes]] = Counter()
        self._bytes: Counter[bytes] = Counter()
        self._total = 0
        for log, size in logs:
            self.count(log, size)

    def objection(self, log: Log, size: int) -> str | None:
        """Why a batch of this size cannot be kept, if it cannot."""
        if log.id not in self._sizes:
            if self._logs[log.author, log.recipient] >= MAX_LOGS_PER_KEY:
                return f"one key may keep {MAX_LOGS_PER_KEY} logs and registers in a gossip"
            if len(self._sizes) >= MAX_LOGS:
                return f"this gossip has its limit of {MAX_LOGS} logs and registers"
        if log.subject and size > _SMALL and (growth := size - self._sizes.get(log.id, 0)) > 0:
            if self._bytes[log.author] + growth > MAX_REGISTER_BYTES_PER_KEY:
                return f"one key's registers may hold {MAX_REGISTER_BYTES_PER_KEY >> 20} MiB"
            if self._total + growth > MAX_REGISTER_BYTES:
                return f"this gossip's registers hold their limit of {MAX_REGISTER_BYTES >> 20} MiB"
        return None

    def count(self, log: Log, size: int) -> None:
        if log.id not in self._sizes:
            self._sizes[log.id] = 0
            self._logs[log.author, log.recipient] += 1
        if log.subject:
            growth, self._sizes[log.id] = size - self._sizes[log.id], size
            self._bytes[log.author] += growth
            self._total += growth
