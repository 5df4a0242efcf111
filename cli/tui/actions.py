"""What the user can do to a gossip: open things, write, and judge for a local member."""

import os
import shlex

from gossip.cli.tui import feed, page
from gossip.cli.tui.listings import ENDED, Names
from gossip.cli.tui.rows import (
    MessageRow,
    PeerRow,
    Row,
    RunRow,
    SubtaskRow,
    TaskRow,
    WaitingRow,
    World,
)
from gossip.cli.tui.state import Prompt, Reply
from gossip.protocol import text
from gossip.protocol.control.answers.runs import SubtaskView
from gossip.protocol.control.answers.tasks import TaskView
from gossip.protocol.control.answers.waiting import WaitingItem
from gossip.protocol.control.answers.watch import (
    LiveGossip,
    LiveRun,
    LiveTask,
)
from gossip.protocol.control.caller import Caller
from gossip.protocol.control.operation import Operation
from gossip.protocol.control.operations.blobs import Content
from gossip.protocol.control.operations.chat import SendMessages
from gossip.protocol.control.operations.history import ShowEvent
from gossip.protocol.control.operations.joining import JoinGossip
from gossip.protocol.control.operations.runs import AnswerWorker, CancelRun, GetResult, JudgeResult
from gossip.protocol.control.operations.tasks import ActOnTask, Move, ShowTask
from gossip.protocol.control.operations.waiting import AnswerWaiting, Verb
from gossip.protocol.errors import Refusal
from gossip.protocol.work.standing import in_words

_CHANGED = "that has changed since you looked; look again"
_DONE = frozendict(
    {"approve": "approved", "revise": "sent back", "answer": "answered", "cancel": "canceled"}
)


class Actions:
    """It acts in the gossip that was on the screen when it was made."""

    def __init__(self, home: str, world: World) -> None:
        self._home, self._world = home, world

    @property
    def _gossip(self) -> LiveGossip:
        if not self._world["gossip"]:
            raise Refusal("there is no gossip yet; run `gossip create` or `gossip join`")
        return self._world["gossip"]

    async def open(self, row: Row) -> page.Content:
        """None of these calls marks anything read."""
        names = Names(self._world)
        match row:
            case WaitingRow():
                return page.of_waiting(row.item)
            case PeerRow():
                return page.of_peer(row.item, self._world)
            case RunRow():
                return page.of_run(row.item)
            case SubtaskRow():
                id = row.item["task"]
                task = await self._task(row.run["owner"], id) if id else None
                return page.of_subtask(row.run, row.item, task, names)
            case TaskRow():
                return page.of_task(await self._task(row.item["owner"], row.item["task"]), names)
        event, local = row.item, self._gossip["members"]
        parties = [event["from"], event["to"] or ""][:: 1 if "receipts" in event else -1]
        reader = next((name for name in (*parties, *local) if name in local), "")
        return page.of_message(await self._call(reader, ShowEvent(id=event["id"])), reader, names)

    def broadcast(self) -> Prompt:
        return self._letter(None, f"everyone in {self._gossip['name']}")

    def message(self, row: Row | None) -> Prompt:
        match row:
            case PeerRow():
                return self._letter(row.item["fingerprint"], row.item["name"])
            case MessageRow() if row.item["from"] == self._world["me"] and (to := row.item["to"]):
                return self._letter(to, to)
            case MessageRow():
                return self._letter(row.item["fingerprint"], row.item["from"])
            case TaskRow() if row.item["role"] == "initiator":
                return self._letter(row.item["fingerprint"], row.item["peer"])
            case TaskRow():
                return self._letter(row.item["owner"], row.item["owner"])
            case SubtaskRow() if worker := row.item["worker"]:
                return self._letter(worker, worker)
            case WaitingRow():
                return self._letter(row.item["who"], row.item["who"])
        raise Refusal("select a peer, a message or a task first; b writes to everyone")

    def _letter(self, peer: str | None, called: str) -> Prompt:
        me = self._world["me"]
        is_member = me in self._gossip["members"]

        async def send(words: str) -> str:
            if not is_member:
                await self._call(me, JoinGossip(hash=self._gossip["hash"]))
            sent = await self._call(me, SendMessages(peer=peer, messages=[words]))
            return f"{sent['status']} for {called}" + ("; its wake is held" * ("held" in sent))

        return Prompt(f"To {called}, as {me}" + ("" if is_member else ", who will join"), send)

    def judge(self, row: Row | None, verb: Move) -> Prompt:
        """`verb` is approve, revise or cancel. To revise a question is to answer it."""
        if isinstance(row, WaitingRow):
            return self._settle(row.item, verb)
        if isinstance(row, TaskRow) and row.item["run"]:
            row = self._subtask_of(row.item)
        match row:
            case RunRow() | SubtaskRow() if verb == "cancel":
                return self._cancel_run(row.item if isinstance(row, RunRow) else row.run)
            case RunRow():
                raise Refusal(f"select one of the plan's subtasks to {verb}")
            case SubtaskRow():
                return self._judge_subtask(row.run, row.item, _fitting(verb, row.item))
            case TaskRow():
                if row.item["role"] == "worker" and verb != "cancel":
                    raise Refusal(f"only {row.item['peer']}, who sent it, can {verb} that task")
                return self._judge_task(row.item, _fitting(verb, row.item))
        raise Refusal(f"select a task or a subtask to {verb}; tab moves between the panes")

    def _settle(self, item: WaitingItem, move: Move) -> Prompt:
        verbs: tuple[Verb, ...] = ("answer", "revise") if move == "revise" else ("approve",)
        verb = next((verb for verb in verbs if verb in item["takes"] and move != "cancel"), None)
        if not verb:
            raise Refusal("press r to answer that" if "answer" in item["takes"] else item["next"])

        async def act(words: str) -> str:
            answer = AnswerWaiting(id=item["id"], verb=verb, text=words)
            done = await feed.call(self._home, Caller(name=self._world["me"]), answer)
            return f"{_DONE[verb]} {item['who']}" if done["settled"] else "that is on its way"

        return _ask(verb, f"{item['who']} ({text.line(item['text'], 40)})", act)

    def _subtask_of(self, task: LiveTask) -> SubtaskRow:
        """A plan's task is judged through its plan, which would otherwise not hear of it."""
        for run in self._world["runs"]:
            for step in (step for step in run["subtasks"] if step["task"] == task["task"]):
                return SubtaskRow(step["id"], step, (), run)
        raise Refusal(f"that is part of a plan: see `gossip orchestrate --resume {task['run']}`")

    def _judge_task(self, task: LiveTask, verb: Move) -> Prompt:
        owner, id = task["owner"], task["task"]
        move: Move = "withdraw" if task["role"] == "worker" else verb

        async def act(words: str) -> str:
            if verb != "cancel" and (await self._task(owner, id))["revision"] != task["revision"]:
                raise Refusal(_CHANGED)
            await self._call(
                owner,
                ActOnTask(
                    id=id, verb=move, content=Content(text=words), message_id=os.urandom(8).hex()
                ),
            )
            return f"{_DONE[verb]} task {id[:8]}"

        return _ask(verb, f"task {id[:8]} as {owner} ({text.line(task['brief'], 24)})", act)

    def _judge_subtask(self, run: LiveRun, step: SubtaskView, verb: str) -> Prompt:
        owner, id, subtask = run["owner"], run["run"], step["id"]
        if run["branch"] and verb == "approve":
            words = "--resume", run["run"], "--approve", step["id"], "--as", owner
            raise Refusal(f"that makes a commit; run `gossip orchestrate {shlex.join(words)}`")

        async def act(words: str) -> str:
            if verb == "answer":
                await self._call(owner, AnswerWorker(run=id, id=subtask, text=words))
            else:
                due = await self._call(owner, GetResult(run=id, id=subtask))
                verdict = JudgeResult(
                    run=id, id=subtask, token=due["token"], approved=verb == "approve", text=words
                )
                is_same = (due["task"], due["attempts"]) == (step["task"], step["attempts"])
                if not is_same or not (await self._call(owner, verdict))["applied"]:
                    raise Refusal(_CHANGED)
            return f"{_DONE[verb]} {step['id']}"

        unchecked = ", with its check not run" * (verb == "approve" and step["awaiting"] == "check")
        return _ask(verb, f"{step['id']} as {owner}{unchecked}", act)

    def _cancel_run(self, run: LiveRun) -> Prompt:
        if run["ended"]:
            raise Refusal("that plan has ended")

        async def act(_: str) -> str:
            await self._call(run["owner"], CancelRun(run=run["run"]))
            return f"canceled run {run['run']}"

        return _ask("cancel", f"the WHOLE of run {run['run']} as {run['owner']}", act)

    async def _task(self, owner: str, id: str) -> LiveTask:
        task: TaskView = await self._call(owner, ShowTask(id=id))
        return {**task, "owner": owner, "run": None}

    async def _call[R](self, name: str, request: Operation[R]) -> R:
        return await feed.call(self._home, Caller(name=name, gossip=self._gossip["hash"]), request)


def _fitting(verb: Move, item: TaskView | SubtaskView) -> Move:
    if item["state"] in ENDED:
        raise Refusal(f"that has ended: it {in_words(item['state'])}")
    if verb == "approve" and item["awaiting"] == "answer":
        raise Refusal("that awaits an answer to its question; press r")
    if verb != "cancel" and not item["awaiting"]:
        raise Refusal(f"there is no result to {verb} yet")
    return "answer" if verb == "revise" and item["awaiting"] == "answer" else verb


def _ask(verb: str, what: str, then: Reply) -> Prompt:
    if verb in ("approve", "cancel"):
        return Prompt(f"{verb.title()} {what}?", then, is_yes_or_no=True)
    return Prompt(f"{verb.title()} {what}", then)
