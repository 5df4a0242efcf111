"""How much output a harness shows its model. It cuts the rest without a word to us."""

lazy from collections.abc import Callable

lazy from gossip.protocol.control.caller import Caller

# pi shows 20 KB and 2,000 lines of a tool's output, and Codex as little as 12 KB. Each adds a
# few words of its own.
_ROOM, _CODEX_ROOM, _LINES = 19_500, 11_500, 1_900


def room_for(caller: Caller) -> int:
    return _CODEX_ROOM if caller.origin and "codex" in caller.origin.sessions else _ROOM


def fits(output: str, room: int) -> bool:
    return len(output.encode(errors="replace")) <= room and output.count("\n") <= _LINES


def most(limit: int, holds: Callable[[int], bool]) -> int:
    """The largest number up to a limit for which a condition holds, or else 0."""
    low, high = limit if holds(limit) else 0, limit
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if holds(middle) else (low, middle - 1)
    return low


def cut(output: str, room: int) -> str:
    """A tool's output that fits, and says how much is left out."""
    if fits(output, room):
        return output

    def start(length: int) -> str:
        left = len(output[length:].encode(errors="replace"))
        return (
            f"{output[:length]}\n{left} more bytes: ask for less, or save it with the `files` tool"
        )

    return start(most(min(len(output), room), lambda length: fits(start(length), room)))
