"""Twins: two live copies of one home, as after cloning a machine.

They have one node id, so each one's link would displace the other's for ever. A node that has
restarted never comes back as its old self, so a displaced incarnation that returns shows a twin.
Every neighbour then keeps the one that started first, and tells the other why.
"""

REASON = "another copy of this home is running"  # closes the later twin's links
_REMEMBERED = 256


def incarnation(now: float, chance: bytes) -> bytes:
    """Tells one run of a node from another. An earlier one sorts first."""
    return max(int(now * 1000), 0).to_bytes(6) + chance


class Twins:
    def __init__(self) -> None:
        self._displaced: dict[tuple[bytes, bytes], None] = {}

    def refuses(self, node: bytes, linked: bytes, new: bytes) -> bool:
        """Whether to turn away a node's new link, while that of another incarnation is alive."""
        if (node, new) in self._displaced and linked < new:
            return True
        if linked != new:
            self._displaced[node, linked] = None
        if len(self._displaced) > _REMEMBERED:
            del self._displaced[next(iter(self._displaced))]
        return False
