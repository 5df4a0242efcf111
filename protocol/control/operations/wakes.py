"""What hooks ask, and the user's hand on wakes."""

from gossip.protocol.control.operation import Fields, Operation
from gossip.protocol.control.operations.edits import Activity
lazy from gossip.protocol.control.answers.wakes import Digest, Notice, WakeStatus


class Beat(Fields):
    """What a hook says of its session."""

    harness: str
    id: str
    moment: str
    pid: int
    folder: str
    model: str = ""
    wake: str = ""
    replaces: bool = False  # the session that its process had before, as after `/clear`
    token: str = ""
    reader: str = ""  # who made the tool call, if that has read the inbox
    outer: int = 0  # the harness's pid, if the variables that name it are another session's


class Manner(Fields):
    """How one hook can speak to its agent."""

    by_user: bool = False  # a prompt is the user's own
    named: bool = False  # the agent's commands need `--as`
    mute: bool = False  # its output reaches nobody


class Prompt(Fields):
    """What a harness has stopped to ask the user."""

    since: float
    title: str  # the harness's
    text: str
    command: str = ""
    is_question: bool = False  # and not a request for permission
    is_watched: bool = False  # the harness itself shows when it is over, so no hook need


class RunHook(Operation["Notice"], op="hook"):
    """A harness has run a hook. The answer is what to tell its agent."""

    beat: Beat
    manner: Manner
    activity: Activity = Activity()
    prompt: Prompt | None = None


class AwaitWake(Operation["Notice"], op="hook.wait"):
    """Returns a notice when the session should wake, or none if this wait is no longer needed."""

    beat: Beat
    gap: float = 0


class GetDigest(Operation["Digest"], op="digest", repeatable=True):
    """Counts of what is unread, in the line that a hook would give."""


class GetWakes(Operation["WakeStatus"], op="wakes", repeatable=True):
    """How each live session's wakes stand."""


class PauseWakes(Operation["WakeStatus"], op="wakes.pause", repeatable=True):
    """Of one identity, or of all. Resuming also refills the budget."""

    paused: bool
    name: str = ""
