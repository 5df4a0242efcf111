"""The guard's looks at checkouts, and the list of uncommitted edits."""

from gossip.protocol.control.operation import Fields, Operation
lazy from gossip.protocol.control.answers.edits import EditList, Looked, LookPlan
lazy from gossip.protocol.control.answers.wakes import Notice
lazy from gossip.protocol.edits.ledger import Finding


class Activity(Fields):
    """Where a hook's session is, and the tool call that the hook is about."""

    checkout: str = ""  # empty outside git
    repository: str = ""
    branch: str = ""
    command: str = ""
    paths: tuple[str, ...] = ()  # that an edit tool writes, within the checkout
    is_aside: bool = False  # the hook has nothing to do with mail


class BeginLook(Operation["LookPlan"], op="edits.begin", repeatable=True):
    """What is known of a checkout."""

    checkout: str
    session: str = ""


class EndLook(Operation["Looked"], op="edits.end"):
    """What was found."""

    checkout: str
    session: str = ""
    findings: list[Finding]
    scanned: float = 0  # when a scan of all of it began, if there was one
    root: str = ""
    index: str = ""
    restored: str = ""  # a loss that has just been put back
    left_alone: tuple[str, ...] = ()  # those of its files that were not


class ForgetCheckout(Operation[None], op="edits.forget", repeatable=True):
    """It has been deleted."""

    checkout: str


class RefuseCall(Operation[bool], op="edits.refuse"):
    """Whether a call is refused. One that only `overwrites` is, unless it has been before."""

    session: str
    text: str
    overwrites: list[str] | None


class TakeEditNotice(Operation["Notice"], op="edits.notice"):
    """What a session has not yet been told of its edits."""

    session: str
    only_losses: bool = False


class ListEdits(Operation["EditList"], op="edits", repeatable=True):
    """Of every agent here, and of trusted ones elsewhere."""
