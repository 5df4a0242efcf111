"""Something that needs the person, and what their linked machines tell each other."""

from attrs import field, frozen
from attrs.validators import in_, max_len

from gossip.protocol.cipher import digest

SUBJECT = "waiting"
KINDS = "permission", "question", "blocker", "verdict", "paused", "stalled", "held"
PERMISSION, QUESTION, BLOCKER, VERDICT, PAUSED, STALLED, HELD = KINDS
ANSWER, APPROVE, REVISE = "answer", "approve", "revise"
MAX_TEXT, MAX_ITEMS, MAX_ANSWER, MAX_ANSWERS = 1000, 30, 4000, 4  # these fit one entry


def _cut(text: str) -> str:
    return text if len(text) <= MAX_TEXT else text[: MAX_TEXT - 1] + "…"


@frozen
class Item:
    id: str = field(validator=max_len(32))
    kind: str = field(validator=in_(KINDS))
    who: str = field(validator=max_len(200))
    since: float
    text: str = field(converter=_cut)
    next: str = field(converter=_cut)
    takes: tuple[str, ...] = ()
    is_attended: bool = False  # an agent or a command may well settle it first


@frozen
class Answer:
    item: str
    verb: str
    text: str


@frozen
class Exchange:
    """One machine's items, and its answers to the other's."""

    items: tuple[Item, ...] = field(default=(), validator=max_len(MAX_ITEMS))
    answers: tuple[Answer, ...] = field(default=(), validator=max_len(MAX_ANSWERS))


def id_of(*about: object) -> str:
    """It names one state of a thing, so that an answer cannot land on a later one."""
    return digest(repr(about).encode(), 16).hex()[:8]
