"""The message of a subtask's commit."""

import re

from gossip.protocol import text
from gossip.protocol.control.answers.runs import DueView

_BODY = 2000
_LOOKS_LIKE_OURS = re.compile(r"^(?=gossip-\w+\s*:|---)", re.IGNORECASE | re.MULTILINE)


def commit_message(run: str, due: DueView) -> str:
    """The body is the worker's own account, which can neither forge a trailer nor hide them."""
    account = text.escape(due["result"] or "").strip()
    body = account if len(account) <= _BODY else f"{account[:_BODY]} [cut]"
    trailers = [("Run", run), ("Subtask", due["id"]), ("Worker", due["worker"] or "")]
    trailers += [("Check", command) for command in due["checks"]]
    last = "\n".join(f"Gossip-{key}: {text.line(value)}" for key, value in trailers)
    return "\n\n".join(filter(None, [due["title"], _LOOKS_LIKE_OURS.sub("> ", body), last])) + "\n"
