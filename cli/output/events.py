"""Events in words: a header that is ours, a quoted body that is the peer's, and what to do next."""

from gossip.protocol import text
lazy from gossip.protocol.control.answers.inbox import EventView
lazy from gossip.protocol.control.answers.parts import FileView

_NEXT = frozendict(
    {
        "send": "finish with `gossip task result {0} TEXT`; or `task progress`, `ask` or `fail`",
        "revise": "return it again with `gossip task result {0} TEXT`",
        "answer": "finish with `gossip task result {0} TEXT`",
        "ask": "reply with `gossip task answer {0} TEXT`",
        "result": "judge it with `gossip task approve {0}` or `gossip task revise {0} TEXT`",
        "cancel": "stop working on it",
    }
)
_REQUESTS = ("answer", "revise", "approve", "cancel")
_LEGS = frozendict(
    {
        "send": "new task",
        "ask": "question",
        "revise": "change request",
        "approve": "approval",
        "cancel": "cancellation",
        "withdraw": "withdrawal",
        "reject": "rejection",
        "fail": "failure",
        "interrupt": "interruption",
    }
)


def leg_name(verb: str) -> str:
    return _LEGS.get(verb, verb)


def _is_git_note(data: object) -> bool:
    """What a git run adds for headless workers. Its text tells an agent the same in words."""
    return isinstance(data, dict) and data.keys() >= {"git", "note_length"}


def data_of(data: object) -> str:
    return "" if _is_git_note(data) else text.quote(text.as_json(data))


def next_step(verb: str, task: str, state: str | None, data: object = None) -> str:
    """What the side that has just heard this leg should do."""
    if verb not in _NEXT or (verb == "result" and state == "completed"):
        return ""
    step = _NEXT[verb].format(task)
    if _is_git_note(data) and verb in ("send", "revise", "answer"):
        step = f"work in the folder that `gossip task checkout {task}` prints; {step}"
    return f"next: {step}"


def attachments(files: list[FileView] | None, how: str) -> str:
    listed = ", ".join(
        f"{text.line(f['name'], 60)!r} ({text.size(f['size'])})" for f in files or ()
    )
    return listed and f"files: {listed}; save with `gossip {how} --output PATH`"


def unsearched(ids: list[str]) -> str:
    if not ids:
        return ""
    return (
        f"Only the start of {text.counted(len(ids), 'long message')} was searched, since the rest "
        f"has not arrived. `gossip show {ids[0]}` waits for the latest; then search again."
    )


def header(event: EventView) -> str:
    sender = f"{event['from']} ({event['fingerprint'][:8]})"
    if event["kind"] == "presence":
        return f"{sender} {text.line(event['text'], 200)} {event['gossip']}"
    if event["kind"] == "task" and not event["task"] and "verb" not in event:
        if event["from"] == event["to"]:
            return f"run notice in {event['gossip']}"
    what = f"{event['kind']} {event['id']}"
    if "post" in event:
        resolving = f", resolving {event['resolves']}," if event["resolves"] else ""
        what = f"{event['post']} {event['id']}{resolving}"
    if event["kind"] == "task":
        leg = leg_name(event.get("verb", "update"))
        what = f"task {text.line(event['task'] or '', 20)} {leg}"
        if "state" in event and event.get("verb") in _REQUESTS:  # the worker's node has applied it
            what = f"task {text.line(event['task'] or '', 20)} update (now {event['state']})"
    to = f" to {event['to']}" if event["to"] else ""
    return f"{what} from {sender}{to} in {event['gossip']}"


def render(event: EventView, advise: bool = True) -> str:
    if event["kind"] == "presence":
        return header(event)
    return text.lines(
        header(event),
        event["text"] and text.quote(event["text"]),
        event["kind"] == "state" and "data" in event and "this has replaced what you wrote:",
        "data" in event and data_of(event["data"]),
        event.get("truncated") and f"truncated: `gossip show {event['id']}` has all of it",
        attachments(event.get("files"), f"show {event['id']}"),
        advise
        and (event.get("verb") == "cancel" or not event.get("ended"))
        and next_step(
            event.get("verb", ""), event["task"] or "", event.get("state"), event.get("data")
        ),
    )
