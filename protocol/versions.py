"""Which versions of the wire protocol a node speaks, and whether two nodes can work together.

A node skips a message or a field that it does not know. So a change that an older node must not
skip raises `newest`, and dropping the old way raises `oldest`.
"""

from attrs import frozen


@frozen
class Versions:
    oldest: int
    newest: int

    def overlaps(self, other: Versions) -> bool:
        return self.oldest <= other.newest and other.oldest <= self.newest

    def mismatch(self, theirs: Versions) -> str:
        """What to tell our user of a node that we cannot work with, after that node's name."""
        if theirs.oldest > self.newest:
            return "runs a newer gossip that this one cannot work with; upgrade this machine"
        return "runs an older gossip that this one cannot work with; it must be upgraded"


FIRST = Versions(1, 1)  # what a greeting that names none means
SPOKEN = Versions(1, 1)
