"""What an agent's trusted peers learn of its edits, and where two agents' edits overlap."""

from collections.abc import Iterable, Iterator

from attrs import field, frozen
from attrs.validators import max_len

from gossip.protocol.edits import marks
from gossip.protocol.edits.ledger import Marks

SUBJECT = "edits"
MAX_SHARED, MAX_PATH = 120, 256  # these keep a register within one entry


@frozen
class ChangedFile:
    checkout: str = field(validator=max_len(MAX_PATH))
    root: str = field(validator=max_len(64))
    path: str = field(validator=max_len(MAX_PATH))
    base: str = field(validator=max_len(64))
    marks: Marks = field(validator=max_len(marks.MAX_MARKS))
    since: int

    def is_same_file(self, other: ChangedFile) -> bool:
        """A shallow clone has a first commit of its own, so an equal base is enough."""
        is_kin = (self.root and self.root == other.root) or (self.base and self.base == other.base)
        return self.path == other.path and bool(is_kin)


@frozen
class SharedEdits:
    """Where an agent works, and what it is changing."""

    checkout: str = field(default="", validator=max_len(MAX_PATH))
    branch: str = field(default="", validator=max_len(MAX_PATH))
    files: tuple[ChangedFile, ...] = field(default=(), validator=max_len(MAX_SHARED))


@frozen
class Overlap:
    path: str
    who: str  # a local agent's name, or the fingerprint of one on another machine
    is_local: bool
    is_same_checkout: bool
    conflicts: bool
    is_sure: bool


def overlaps(
    mine: Iterable[ChangedFile], theirs: Iterable[ChangedFile], who: str, is_local: bool
) -> Iterator[Overlap]:
    by_path = {file.path: file for file in theirs}
    for file in mine:
        if (other := by_path.get(file.path)) and file.is_same_file(other):
            is_same_checkout = is_local and file.checkout == other.checkout
            conflicts = not is_same_checkout and marks.conflict(file.marks, other.marks)
            is_exact = marks.is_exact(file.marks) and marks.is_exact(other.marks)
            is_sure = is_exact and file.base == other.base
            yield Overlap(file.path, who, is_local, is_same_checkout, conflicts, is_sure)
