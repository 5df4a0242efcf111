import os
import time
lazy from argparse import Namespace

from gossip.cli import command, events, text, transfer
from gossip.cli.command import ATTACH, WORK, Arg, Command, count, flag, wait
from gossip.cli.sending import HELD
from gossip.protocol.errors import Refusal
lazy from gossip.cli.command import Json
lazy from gossip.cli.context import Context

_ID = Arg("id", "the task's id, or its start", metavar="ID")
_WAIT = wait("wait this long for your turn; exit 3 if it does not come")
_NOW = 1e-6  # a move with no wait at all lingers for the peer's echo
_FIELDS = ("brief", "note", "result")
_FINAL = ("completed", "failed", "canceled", "rejected")


def _send(context: Context, args: Namespace) -> Json:
    content = transfer.content(
        context,
        context.source(args),
        args.attach,
        lambda: context.call("send", peer=args.peer, messages=[]),
    )
    if not content["text"].strip():
        raise Refusal("the brief is empty")
    id, approval = os.urandom(8).hex(), not args.no_approval
    return context.insist(
        "task.send", id=id, peer=args.peer, content=content, wait=args.wait, approval=approval
    )


def _move(verb: str, summary: str, what: str, required: bool = True) -> Command:
    def run(context: Context, args: Namespace) -> Json:
        source = context.source(args, required and not args.attach)
        content = transfer.content(
            context, source, args.attach, lambda: context.call("task.show", id=args.id)
        )
        if not args.wait:
            return context.call("task.act", id=args.id, verb=verb, content=content)
        # A move cannot be repeated after a restart, but a wait can.
        moved = context.client.call("task.act", id=args.id, verb=verb, content=content, wait=_NOW)
        return context.insist("task.show", id=moved["task"], wait=args.wait, whole=False)

    args = [_ID, *command.text(what), ATTACH, _WAIT]
    return Command(f"task {verb}", summary, WORK, run, _render_change, args)


def _show(context: Context, args: Namespace) -> Json:
    task = context.insist("task.show", id=args.id, wait=args.wait)
    for field in _FIELDS:
        transfer.whole(context, task, field, f"{field}_body")
    task.pop("truncated", None)
    return task


def _fetch(context: Context, args: Namespace) -> Json:
    """Each side gets what the other sent: its files, or else its text."""
    task = context.call("task.show", id=args.id)
    field = "brief" if task["role"] == "worker" or args.brief else "result"
    files = task.get(f"{field}_files", []) + ([] if args.brief else task.get("note_files", []))
    if not files:
        if task[field] is None:
            raise Refusal(f"task {task['task']} has no result yet: it is {task['state']}")
        body = f"{field}_body"
        files = [{"name": f"{field}.txt", "text": task[field]}]
        files[0] |= {"blob": task[body]} if body in task else {}
    return task | {"saved": transfer.save(context, files, args.output)}


def _headline(task: Json) -> str:
    side = "from" if task["role"] == "worker" else "for"
    awaiting = f", awaiting {task['awaiting']}" if task["awaiting"] else ""
    pending = f"; your {task['pending']} is on its way" if task["pending"] else ""
    return f"task {task['task']} {side} {task['peer']}: {task['state']}{awaiting}{pending}"


def _field(task: Json, field: str) -> str:
    label = task["verb"] if field == "note" else field
    return text.lines(
        task[field] and f"{label}:\n{text.quote(task[field])}",
        f"{field}_data" in task and events.data_of(task[f"{field}_data"]),
        events.attachments(task.get(f"{field}_files"), f"task fetch {task['task']}"),
    )


def _is_our_turn(task: Json) -> bool:
    return bool(task["role"] == "worker") != bool(task["awaiting"] and not task["pending"])


def _advice(task: Json) -> str:
    if task["state"] in _FINAL:
        return ""
    if not _is_our_turn(task):
        return f"next: nothing; {task['peer']}'s reply will come to your inbox"
    verb = "answer" if task["verb"] == "progress" else task["verb"]
    data = task.get("brief_data") if task["role"] == "worker" else None
    return events.next_step(verb, task["task"], task["state"], data)


def _render_change(task: Json) -> str:
    """Only what the other side has said since the caller's move."""
    by_worker = task["verb"] in ("progress", "ask", "result", "fail", "reject", "withdraw")
    theirs = by_worker != (task["role"] == "worker") and not task["pending"]
    return text.lines(
        _headline(task),
        theirs and _field(task, "result" if task["verb"] == "result" else "note"),
        theirs and task.get("truncated") and f"truncated: see `gossip task show {task['task']}`",
        HELD if task.get("held") else _advice(task),
    )


def _render_whole(task: Json) -> str:
    return text.lines(_headline(task), *(_field(task, field) for field in _FIELDS), _advice(task))


def _render_list(answer: Json) -> str:
    rows = [
        (
            task["task"],
            task["state"],
            task["awaiting"],
            ("from " if task["role"] == "worker" else "for ") + task["peer"],
            text.age(time.time() - task["created"]),
            "| " + text.line(task["brief"], 48),
        )
        for task in answer["tasks"]
    ]
    return text.lines(
        text.table(("TASK", "STATE", "AWAITING", "PEER", "AGE", "BRIEF"), rows) or "no tasks",
        answer["remaining"] and f"{answer['remaining']} more: raise --limit",
    )


COMMANDS = [
    Command(
        "task send",
        "Delegate a task to a peer",
        WORK,
        _send,
        _render_change,
        [
            Arg("peer", "a name or a fingerprint", metavar="PEER"),
            *command.text("the brief"),
            ATTACH,
            _WAIT,
            flag("--no-approval", "complete it as soon as the result is in"),
        ],
    ),
    Command("task show", "Show one whole task", WORK, _show, _render_whole, [_ID, _WAIT]),
    Command(
        "task list",
        "List your tasks, open ones first",
        WORK,
        lambda context, args: context.call("task.list", limit=args.limit),
        _render_list,
        [Arg("--limit", "at most this many (default 30)", type=count, default=30, metavar="N")],
    ),
    _move("progress", "As the worker, say how it is going", "the news"),
    _move("ask", "As the worker, ask a question", "the question"),
    _move("result", "As the worker, return the result", "the result"),
    _move("fail", "As the worker, give up", "the reason"),
    _move("reject", "As the worker, decline", "the reason"),
    _move("answer", "As the initiator, answer the worker's question", "the answer"),
    _move("revise", "As the initiator, send the result back", "what to change"),
    _move("approve", "As the initiator, accept the result", "a remark", required=False),
    _move("cancel", "As the initiator, call it off", "the reason", required=False),
    Command(
        "task fetch",
        "Save the files of a result or, as the worker, of the brief",
        WORK,
        _fetch,
        lambda task: text.lines(*(f"saved {text.line(path)}" for path in task["saved"])),
        [
            _ID,
            Arg("--output", "a file, or a folder for several", required=True, metavar="PATH"),
            flag("--brief", "the brief's files only"),
        ],
        "With no files, it saves the exact text.",
    ),
]
