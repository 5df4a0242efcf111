"""The one rule for whether a peer may do something: trust, or a grant that is still good."""

from collections.abc import Mapping
from enum import Enum, StrEnum

from attrs import frozen

REVOKED = 0.0  # as the time at which a grant expires, so that no clock can bring it back


class Standing(Enum):
    TRUSTED = "trusted"
    BLOCKED = "blocked"


class Capability(Enum):
    TASK = "task"  # open tasks, where strangers cannot
    ASK = "ask"  # have a headless worker answer a question
    WORK = "work"  # have a headless worker run any task


class Reason(StrEnum):
    UNTRUSTED = "untrusted"
    UNGRANTED = "ungranted"
    EXPIRED = "expired"
    OVER_BUDGET = "over budget"


@frozen
class Grant:
    id: int
    fingerprint: str
    name: str
    capability: Capability
    expires: float
    budget: int
    used: int

    @property
    def is_revoked(self) -> bool:
        return self.expires == REVOKED

    def flaw(self, now: float) -> Reason | None:
        if now >= self.expires:
            return Reason.EXPIRED
        return Reason.OVER_BUDGET if self.used >= self.budget else None


@frozen
class Denial:
    """Why a peer is refused. As text, it is worded for that peer."""

    reason: Reason
    capability: Capability
    peer: str = ""  # its fingerprint
    owner: str = ""  # the name of the identity that refuses

    def __str__(self) -> str:
        what = self.capability.value
        cause = {
            Reason.UNTRUSTED: "this agent has not trusted your key",
            Reason.UNGRANTED: f"your key has no grant of {what}",
            Reason.EXPIRED: f"your grant of {what} has run out",
            Reason.OVER_BUDGET: f"your grant of {what} is used up",
        }[self.reason]
        remedy = f"`gossip grant {self.peer} {what} --as {self.owner}`"
        if self.reason is Reason.UNTRUSTED:
            remedy += f", or `gossip trust add {self.peer} --as {self.owner}`"
        return f"{self.reason}: {cause}; its owner can run {remedy}"


def judge(
    wanted: Capability, standing: Standing | None, grants: Mapping[Capability, Grant], now: float
) -> Denial | Grant | None:
    """A denial, or the grant that permits it, or None if trust alone does.

    Each capability includes those before it. The nearest grant binds even a trusted key, or a
    budget given to a trusted peer would mean nothing.
    """
    if standing is Standing.BLOCKED:
        return Denial(Reason.UNTRUSTED, wanted)
    order = list(Capability)
    covering = [grants[c] for c in order[order.index(wanted) :] if c in grants]
    for grant in covering:
        if not grant.flaw(now):
            return grant
    is_trusted = standing is Standing.TRUSTED
    if is_trusted and wanted is Capability.TASK and wanted not in grants:
        return None  # a limit on headless work is none on asking the agent itself
    if covering and (flaw := covering[0].flaw(now)):
        return Denial(flaw, covering[0].capability)
    return None if is_trusted else Denial(Reason.UNGRANTED if grants else Reason.UNTRUSTED, wanted)
