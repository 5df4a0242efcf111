"""What the user can do to a gossip: open things, write, and judge for a local member."""

import os
import shlex

from gossip.cli.tui import feed, page
from gossip.cli.tui.listings import ENDED, Names
from gossip.cli.tui.pane import Json, Row
from gossip.cli.tui.state import Prompt, Reply
from gossip.protocol import text
from gossip.protocol.control.caller import Caller
from gossip.protocol.control.operation import Operation
from gossip.protocol.control.operations.blobs import Content
from gossip.protocol.control.operations.chat import SendMessages
from gossip.protocol.control.operations.history import ShowEvent
from gossip.protocol.control.operations.joining import JoinGossip
from gossip.protocol.control.operations.runs import AnswerWorker, CancelRun, GetResult, JudgeResult
from gossip.protocol.control.operations.tasks import ActOnTask, Move, ShowTask
from gossip.protocol.errors import Refusal

_CHANGED = "that has changed since you looked; look again"
_DONE = frozendict(
    {"approve": "approved", "revise": "sent back", "answer": "answered", "cancel": "canceled"}
)


class Actions:
    """It acts in the gossip that was on the screen when it was made."""

    def __init__(self, home: str, world: Json) -> None:
        if not world["gossip"]:
            raise Refusal("there is no gossip yet; run `gossip create` or `gossip join`")
        self._home, self._world, self._gossip = home, dict(world), world["gossip"]

    async def open(self, row: Row) -> page.Content:
        """None of these calls marks anything read."""
        item, names = row.item, Names(self._world)
        if row.kind == "peer":
            return page.of_peer(item, self._world)
        if row.kind == "run":
            return page.of_run(item)
        if row.kind == "subtask":
            task = item["task"] and await self._task(item["of"]["owner"], item["task"])
            return page.of_subtask(item, task, names)
        if row.kind == "task":
            return page.of_task(await self._task(item["owner"], item["task"]), names)
        local = self._gossip["members"]
        parties = (item["from"], item["to"]) if "receipts" in item else (item["to"], item["from"])
        reader = next((name for name in (*parties, *local) if name in local), "")
        return page.of_message(
            {**await self._call(reader, ShowEvent(id=item["id"]))}, reader, names
        )

    def broadcast(self) -> Prompt:
        return self._letter(None, f"everyone in {self._gossip['name']}")

    def message(self, row: Row | None) -> Prompt:
        item = row.item if row else {}
        match row and row.kind:
            case "peer":
                return self._letter(item["fingerprint"], item["name"])
            case "message" if item["from"] == self._world["me"] and item["to"]:
                return self._letter(item["to"], item["to"])
            case "message":
                return self._letter(item["fingerprint"], item["from"])
            case "task" if item["role"] == "initiator":
                return self._letter(item["fingerprint"], item["peer"])
            case "task":
                return self._letter(item["owner"], item["owner"])
            case "subtask" if item["worker"]:
                return self._letter(item["worker"], item["worker"])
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
        if row is None or row.kind not in ("task", "subtask", "run"):
            raise Refusal(f"select a task or a subtask to {verb}; tab moves between the panes")
        item = self._subtask_of(row.item) if row.kind == "task" and row.item["run"] else row.item
        run = item if row.kind == "run" else item.get("of")
        if run and verb == "cancel":
            return self._cancel_run(run)
        if item is run:
            raise Refusal(f"select one of the plan's subtasks to {verb}")
        verb = "answer" if verb == "revise" and item["awaiting"] == "answer" else verb
        if item["state"] in ENDED:
            raise Refusal(f"that has ended: it is {item['state']}")
        if not run and item["role"] == "worker" and verb != "cancel":
            raise Refusal(f"only {item['peer']}, who sent it, can {verb} that task")
        if verb == "approve" and item["awaiting"] == "answer":
            raise Refusal("that awaits an answer to its question; press r")
        if verb != "cancel" and not item["awaiting"]:
            raise Refusal(f"there is no result to {verb} yet")
        return self._judge_subtask(run, item, verb) if run else self._judge_task(item, verb)

    def _subtask_of(self, task: Json) -> Json:
        """A plan's task is judged through its plan, which would otherwise not hear of it."""
        for run in self._world["runs"]:
            for step in (step for step in run["subtasks"] if step["task"] == task["task"]):
                return {**step, "of": run}
        raise Refusal(f"that is part of a plan: see `gossip orchestrate --resume {task['run']}`")

    def _judge_task(self, task: Json, verb: Move) -> Prompt:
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

    def _judge_subtask(self, run: Json, step: Json, verb: str) -> Prompt:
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

    def _cancel_run(self, run: Json) -> Prompt:
        if run["ended"]:
            raise Refusal("that plan has ended")

        async def act(_: str) -> str:
            await self._call(run["owner"], CancelRun(run=run["run"]))
            return f"canceled run {run['run']}"

        return _ask("cancel", f"the WHOLE of run {run['run']} as {run['owner']}", act)

    async def _task(self, owner: str, id: str) -> Json:
        return {**await self._call(owner, ShowTask(id=id)), "owner": owner}

    async def _call[R](self, name: str, request: Operation[R]) -> R:
        return await feed.call(self._home, Caller(name=name, gossip=self._gossip["hash"]), request)


def _ask(verb: str, what: str, then: Reply) -> Prompt:
    if verb in ("approve", "cancel"):
        return Prompt(f"{verb.title()} {what}?", then, is_yes_or_no=True)
    return Prompt(f"{verb.title()} {what}", then)
