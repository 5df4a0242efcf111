"""The merge queue: results are checked side by side, and settled in order.

Each result is put on the tip plus the changes queued ahead of it, in the hope that those land.
If one does not, the results behind it start again. So whatever reaches the head of the queue was
examined on the real tip, and what lands is exactly the commit that was checked.
"""

from collections.abc import Awaitable, Callable

import trio
from attrs import define, field

from gossip.actors.runtime.bell import Bell


@define(eq=False)
class Entry:
    hoped: str | None = None  # the commit that it may land, or "" if none; None until it knows
    scope: trio.CancelScope = field(factory=trio.CancelScope)  # of its examination


class MergeQueue:
    def __init__(self, tip: str, depth: int) -> None:
        """No more than `depth` are examined at once, since one failure may void them all."""
        self.tip, self._depth = tip, depth
        self._entries: list[Entry] = []
        self._bell = Bell()

    @property
    def is_empty(self) -> bool:
        return not self._entries

    def join(self) -> Entry:
        self._entries.append(Entry())
        return self._entries[-1]

    async def examine[R](self, entry: Entry, examine: Callable[[str], Awaitable[R]]) -> R:
        """Call `examine` with a commit to build on, until that commit proves to be the tip."""
        while True:
            with trio.CancelScope() as entry.scope:
                found = await examine(await self._base(entry))
                await self.head(entry)
            if not entry.scope.cancel_called:
                return found

    def hope(self, entry: Entry, commit: str) -> None:
        """Say what those behind an entry should build on: its commit, or "" to pass it over."""
        if entry.scope.cancel_called:
            return
        if entry.hoped not in (None, commit):
            self._restart(self._entries.index(entry) + 1)
        entry.hoped = commit
        self._bell.ring()

    async def head(self, entry: Entry) -> None:
        await self._until(lambda: self._entries[0] is entry)

    def leave(self, entry: Entry, tip: str) -> None:
        """The head has been settled, and this is the tip now."""
        is_as_hoped = tip == (entry.hoped or self.tip)
        self._entries.remove(entry)
        self.tip = tip
        if not is_as_hoped:
            self._restart(0)
        self._bell.ring()

    async def _base(self, entry: Entry) -> str:
        def ahead() -> list[Entry]:
            return self._entries[: self._entries.index(entry)]

        await self._until(
            lambda: (
                entry in self._entries[: self._depth]
                and all(each.hoped is not None for each in ahead())
            )
        )
        return next((each.hoped for each in reversed(ahead()) if each.hoped), self.tip)

    def _restart(self, first: int) -> None:
        for entry in self._entries[first:]:
            entry.hoped = None
            entry.scope.cancel()

    async def _until(self, is_so: Callable[[], bool]) -> None:
        await trio.lowlevel.checkpoint()
        while not is_so():
            await self._bell.next_ring().wait()
