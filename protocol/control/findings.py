"""One line of a security audit, from the supervisor or from the files that a client can see."""

from enum import StrEnum

from attrs import frozen

lazy from gossip.protocol.control.answers.security import FindingView


class Level(StrEnum):
    DANGER = "danger"  # a secret is exposed, or a peer's words can run commands unasked
    WARNING = "warning"  # chosen on purpose, and worth a second look
    NOTE = "note"


@frozen
class Finding:
    level: Level
    check: str
    what: str
    remedy: str

    def view(self) -> FindingView:
        return {"level": self.level, "check": self.check, "what": self.what, "remedy": self.remedy}
