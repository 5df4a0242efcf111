"""The failures that are nobody's bug here. Each has a code, for programs to tell them apart."""


class Refusal(Exception):
    """The caller's request cannot be done. The message gives the cause and the remedy."""

    code = "refused"


class Malformed(Refusal):
    """Bytes or fields from outside are not what they claim to be."""

    code = "malformed"


class NotFound(Refusal):
    """No peer, message, task, run or the like has that name or id."""

    code = "not-found"


class Ambiguous(Refusal):
    """A name or the start of an id means several things."""

    code = "ambiguous"


class NotJoined(Refusal):
    """The identity is in no gossip, or not in the one that was named."""

    code = "not-joined"


class ShutOut(NotJoined):
    """The gossip's key has changed, and this machine or identity is not among those who remain."""


class TooLarge(Refusal):
    """The input is past a stated limit."""

    code = "too-large"


class StoreFailed(Refusal):
    """The disk would not take a write. Nothing of it was kept, and it may be tried again."""

    code = "store-failed"


class Unavailable(Refusal):
    """An actor is overloaded, has stopped, or crashed while it had the request."""

    code = "unavailable"


class Internal(Refusal):
    """The supervisor met a bug. Its log has the traceback."""

    code = "internal"


class Absent(Refusal):
    """No supervisor is running, and this client may not start one."""

    code = "absent"


class Lost(Refusal):
    """The supervisor went away. The request may or may not have been carried out."""

    code = "lost"


class Unresponsive(Refusal):
    """The supervisor is there, but has not answered in time. It may yet carry the request out."""

    code = "unresponsive"


class Usage(Exception):
    """The arguments make no sense together. A command's exit status is then 2."""

    code = "usage"


_SENT = Malformed, NotFound, Ambiguous, NotJoined, TooLarge, StoreFailed, Unavailable, Internal


def refusal_of(code: str, message: str) -> Refusal:
    """The supervisor's refusal, as its client raises it."""
    return next((kind for kind in _SENT if kind.code == code), Refusal)(message)


def first_leaf(error: BaseException) -> BaseException:
    """Trio wraps errors in groups, and users need only the first cause."""
    return first_leaf(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
