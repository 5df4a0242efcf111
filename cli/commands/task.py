import sys
import time
lazy from argparse import Namespace

from gossip.cli import command
from gossip.cli.actions.sending import HELD
from gossip.cli.command import ATTACH, WORK, Arg, Command, count, flag, wait
from gossip.cli.inputs.force import FORCE
from gossip.cli.output import events
from gossip.protocol import text
from gossip.protocol.control.operations.tasks import ListTasks, ShowTask
lazy from gossip.cli.context import Context
lazy from gossip.protocol.control.answers.parts import FileView
lazy from gossip.protocol.control.answers.tasks import CheckedOut, SavedTask, TaskList, TaskView
lazy from gossip.protocol.control.operations.tasks import Move
lazy from gossip.protocol.work.standing import in_words

_ID = Arg("id", "the task's id, or its start", metavar="ID")
_WAIT = wait("wait this long for your turn; exit 3 if it does not come")
_TOWARDS = frozendict(worker="from", initiator="for")


def _judged(context: Context, args: Namespace, task: TaskView) -> TaskView:
    """A wait that ends in a failure is one. That the initiator has canceled its task is none."""
    is_withdrawn = task["state"] == "canceled" and task["verb"] == "withdraw"
    if args.wait and (task["state"] in ("failed", "rejected") or is_withdrawn):
        ending = in_words(task["state"])
        cause = f"task {task['task']} {ending}; `gossip task show {task['task']}` has the reason"
        context.fail(f"task-{task['state']}", cause)
    return task


def _send(context: Context, args: Namespace) -> TaskView:
    brief, attach, approval = context.source(args), args.attach or (), not args.no_approval
    task = context.agent.task(args.peer, brief, attach=attach, wait=args.wait, approval=approval)
    return _judged(context, args, task)


def _move(verb: Move, summary: str, what: str, required: bool = True) -> Command:
    def run(context: Context, args: Namespace) -> TaskView:
        source = context.source(args, required and not args.attach)
        task = context.agent.act(args.id, verb, source, attach=args.attach or (), wait=args.wait)
        return task if verb in ("fail", "reject", "cancel") else _judged(context, args, task)

    args = [_ID, *command.text(what), ATTACH, _WAIT]
    return Command(f"task {verb}", summary, WORK, run, _render_change, args)


def _show(context: Context, args: Namespace) -> TaskView:
    return _judged(context, args, context.agent.show_task(args.id, wait=args.wait))


def _fetch(context: Context, args: Namespace) -> SavedTask:
    task = context.call(ShowTask(id=args.id))
    saved = context.agent.fetch(task["task"], args.output, brief=args.brief, force=args.force)
    return {**task, "saved": saved}


def _check_out(context: Context, args: Namespace) -> CheckedOut:
    """In a shell, stdout has the folder alone, so that `cd` can take it."""
    made = context.agent.checkout(args.id)
    if not args.json and context.permissions.may_run_commands:
        print(text.quote(made["note"]), file=sys.stderr, end="\n" * bool(made["note"]))
        return made | {"note": ""}
    return made


def _headline(task: TaskView) -> str:
    side = "from" if task["role"] == "worker" else "for"
    state = task["state"]
    if awaited := task["awaiting"]:  # which says more than A2A's `input-required`
        whose = "your" if task["role"] == "initiator" else "their"
        state = f"{'result returned' if awaited == 'verdict' else 'question asked'}, "
        state += f"awaiting {whose} {awaited}"
    if task["pending"]:
        state += f"; your {events.leg_name(task['pending'])} is on its way"
    if count := task["interruptions"]:
        rerun = "it waits to be run again" if task["state"] == "submitted" else "it was run again"
        state += f"; {rerun} after {text.counted(count, 'interruption')}"
    return f"task {task['task']} {side} {task['peer']}: {state}"


def _said(
    task: TaskView, label: str, words: str | None, data: object, files: list[FileView] | None
) -> str:
    return text.lines(
        words and f"{label}:\n{text.quote(words)}",
        data is not None and events.data_of(data),
        events.attachments(files, f"task fetch {task['task']}"),
    )


def _brief(task: TaskView) -> str:
    return _said(task, "brief", task["brief"], task.get("brief_data"), task.get("brief_files"))


def _note(task: TaskView) -> str:
    return _said(
        task,
        events.leg_name(task["verb"]),
        task["note"],
        task.get("note_data"),
        task.get("note_files"),
    )


def _result(task: TaskView) -> str:
    return _said(task, "result", task["result"], task.get("result_data"), task.get("result_files"))


def _advice(task: TaskView) -> str:
    if task["turn"] is None:
        return ""
    if task["turn"] == "theirs":
        return f"You will get a notice when {task['peer']} replies."
    verb = "answer" if task["verb"] in ("progress", "interrupt") else task["verb"]
    data = task.get("brief_data") if task["role"] == "worker" else None
    return events.next_step(verb, task["task"], task["state"], data)


def _render_change(task: TaskView) -> str:
    """Only what the other side has said since the caller's move."""
    theirs = task["moved_by"] != task["role"] and not task["pending"]
    return text.lines(
        _headline(task),
        theirs and (_result if task["verb"] == "result" else _note)(task),
        theirs and task.get("truncated") and f"truncated: see `gossip task show {task['task']}`",
        HELD if task.get("held") else _advice(task),
    )


def _render_whole(task: TaskView) -> str:
    return text.lines(_headline(task), _brief(task), _note(task), _result(task), _advice(task))


def _render_list(answer: TaskList) -> str:
    rows = [
        (
            task["task"],
            task["state"],
            task["awaiting"],
            f"{task.get('owner', '')} {_TOWARDS[task['role']]} {task['peer']}",
            text.age(time.time() - task["created"]),
            None if "owner" in task else "| " + text.line(task["brief"], 48),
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
        lambda context, args: context.call(ListTasks(limit=args.limit)),
        _render_list,
        [Arg("--limit", "at most this many (default 30)", type=count, default=30, metavar="N")],
    ),
    Command(
        "task checkout",
        "As the worker in a git run, get a folder to make the change in",
        WORK,
        _check_out,
        lambda made: text.lines(made["checkout"], made["note"] and text.quote(made["note"])),
        [_ID],
        "It is made under .gossip in the current folder. `task result` collects the change from "
        "it, committed or not, and removes it.",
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
            FORCE,
        ],
        "With no files, it saves the exact text.",
    ),
]
