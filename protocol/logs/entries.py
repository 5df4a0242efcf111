"""What goes inside batches: the entries of a log, and the bodies of the built-in registers."""

from attrs import field, frozen

from gossip.protocol.a2a import Message, Part, Task
from gossip.protocol.cipher import check_sealing_key
from gossip.protocol.keys.identity import check_name
from gossip.protocol.keys.machines import Vouch
from gossip.protocol.logs import log

MAX_ENTRY = 256 << 10  # encoded; longer text travels as a blob

PROFILE, ABOUT, RECEIPTS = log.PROFILE, "about", "receipts"


@frozen
class Entry:
    kind: str
    message: Message | None = None
    task: Task | None = None
    # If it is being sent again: the epoch and number that its first batch followed, and its index.
    first: tuple[int, int, int] | None = None

    @property
    def parts(self) -> list[Part]:
        if self.task is None:
            return self.message.parts if self.message else []
        said = self.task.status.message.parts if self.task.status.message else []
        return said + [part for artifact in self.task.artifacts for part in artifact.parts]

    @property
    def task_id(self) -> str:
        return self.task.id if self.task else self.message.task_id if self.message else ""


@frozen
class Kind:
    """How entries of one kind are filed. An entry of an unknown kind is passed on but not filed."""

    name: str
    direct: bool  # whether it belongs in a log for one recipient, or in one for everyone
    held: bool = False  # kept from the inbox until an actor has judged it


@frozen
class Profile:
    """A member's place in the roster. The node that hosts it is named by the register's log."""

    name: str = field(converter=check_name)
    sealing_key: bytes = field(converter=check_sealing_key)
    left: bool = False
    vouch: Vouch | None = None


def _label(text: str) -> str:
    return "".join(filter(str.isprintable, text))[:64]


@frozen
class About:
    """What a member says of itself."""

    host: str = field(default="", converter=_label)
    model: str = field(default="", converter=_label)
    harness: str = field(default="", converter=_label)
    wake: str = field(default="", converter=_label)
    state: str = field(default="", converter=_label)
