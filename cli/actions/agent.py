"""The Python API. The everyday commands and MCP tools call these same methods.

Every command loads this, so whatever only some methods need is imported lazily.
"""

import io
import os
from _thread import _local, get_ident
lazy import warnings
lazy from collections.abc import Callable, Iterator, Mapping, Sequence
lazy from contextlib import AbstractContextManager, contextmanager

from gossip.actors.client.blocking import client_for
from gossip.protocol.control.operation import Operation, take_waited
from gossip.protocol.control.operations.blobs import Content
from gossip.protocol.errors import Refusal, Usage
lazy from gossip.actors.client.transfer import Transfer
lazy from gossip.actors.worker.drivers.function import Assignment, Returned
lazy from gossip.cli.actions import checkout, orchestrate, serve
lazy from gossip.cli.actions.run_options import Options
lazy from gossip.cli.guard import restore
lazy from gossip.cli.inputs.lookups import choose_lookups
lazy from gossip.cli.inputs.project import project_folder
lazy from gossip.cli.output.events import unsearched
lazy from gossip.protocol.control.answers.chat import Delivery, Sent, SentBatch
lazy from gossip.protocol.control.answers.edits import EditList, Restored
lazy from gossip.protocol.control.answers.history import WholeEvent
lazy from gossip.protocol.control.answers.inbox import EventView
lazy from gossip.protocol.control.answers.invites import NewInvite
lazy from gossip.protocol.control.answers.joining import Joined, Left
lazy from gossip.protocol.control.answers.owners import Expulsion, MachineList
lazy from gossip.protocol.control.answers.parts import JsonObject, JsonValue
lazy from gossip.protocol.control.answers.peers import PeerView
lazy from gossip.protocol.control.answers.runs import DryRun, ListedRun, RunReport
lazy from gossip.protocol.control.answers.tasks import CheckedOut, TaskView
lazy from gossip.protocol.control.answers.waiting import Answered, WaitingItem
lazy from gossip.protocol.control.operations.chat import SendMessages
lazy from gossip.protocol.control.operations.documents import ClaimItem, GetDocument, MergeDocument
lazy from gossip.protocol.control.operations.history import ListHistory, ShowEvent
lazy from gossip.protocol.control.operations.inbox import ConfirmRead, ReadInbox
lazy from gossip.protocol.control.operations.invites import MintInvite
lazy from gossip.protocol.control.operations.joining import (
    CreateGossip,
    GossipTerms,
    JoinGossip,
    JoinProject,
    LeaveGossip,
)
lazy from gossip.protocol.control.operations.owners import AddOwner, ExpelMachine
lazy from gossip.protocol.control.operations.peers import ListPeers
lazy from gossip.protocol.control.operations.runs import ListRuns
lazy from gossip.protocol.control.operations.tasks import (
    ActOnTask,
    ListTasks,
    Move,
    SendTask,
    ShowTask,
)
lazy from gossip.protocol.control.operations.waiting import AnswerWaiting, ListWaiting, Verb
lazy from gossip.protocol.shared import patches

type Text = str | io.BufferedIOBase  # or a file of UTF-8, opened in binary mode
type PathLike = str | os.PathLike[str]


def connect(name: str | None = None, *, gossip: str | None = None, home: PathLike = "") -> Agent:
    """Act as an identity, as `--as` and `--in` choose one. The supervisor starts on first need."""
    return Agent(Transfer(client_for(name, gossip, home)))


class Agent:
    """Answers have the fields of `--json`. A failure raises `Refusal`, which has a `code`.

    Threads may share an agent, and each gets a connection of its own.
    """

    def __init__(self, transfer: Transfer) -> None:
        self._first = transfer
        self._thread = get_ident()
        self._others = _local()  # a thread's connection closes when that thread ends

    def __enter__(self) -> Agent:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End every call and `serve`, in any thread. The identity stays in its gossips."""
        self._first.client.dialer.interrupt()
        self._transfer.client.close()

    @property
    def _transfer(self) -> Transfer:
        if get_ident() == self._thread:
            return self._first
        own: dict[str, Transfer] = vars(self._others)
        return own.setdefault("transfer", Transfer(self._first.client.another()))

    def _call[R](self, request: Operation[R]) -> R:
        """Mail that an answer shows is read, since the caller now has it."""
        answer = self._transfer.client.call(request)
        if loan := take_waited(answer)[0]:
            self._transfer.client.call(ConfirmRead(loan=loan))
        return answer

    def _content[R](self, text: Text, attach: Sequence[PathLike], check: Operation[R]) -> Content:
        if not isinstance(text, str | io.BufferedIOBase):
            raise Usage("a text is a string, or a file that is open in binary mode")
        source = (
            io.BytesIO(text.encode(errors="surrogateescape")) if isinstance(text, str) else text
        )
        paths = [os.fspath(path) for path in several("attach", attach)]
        return self._transfer.content(source, paths, lambda: self._call(check))

    # Gossips

    def create(
        self,
        name: str = "gossip",
        *,
        lookups: Sequence[str] = (),
        relays: Sequence[str] = (),
        password: str | None = None,
        invite_only: bool = False,
    ) -> Joined:
        """Start a gossip. It stays on this machine unless `lookups` has mdns, dht or relay."""
        chosen = choose_lookups(self._first.client.home, lookups, relays)
        terms = GossipTerms(name=name, lookups=chosen.lookups, relays=chosen.relays)
        return self._call(CreateGossip(terms=terms, password=password, invite_only=invite_only))

    def join(
        self,
        hash: str | None = None,
        *,
        password: str | None = None,
        peers: Sequence[str] = (),
        trust: bool = False,
    ) -> Joined:
        """Join by a hash or an invite. With neither, join this repository's own gossip."""
        if hash is None:
            return self._call(JoinProject(folder=project_folder(self._first.permissions)))
        return self._call(JoinGossip(hash=hash, password=password, peers=peers, trust=trust))

    def invite(
        self,
        *,
        ttl: float = 86400,
        uses: int = 1,
        lookups: Sequence[str] = (),
        relays: Sequence[str] = (),
        trust: bool = False,
    ) -> NewInvite:
        """With `lookups` or `relays`, this opens the repository's own gossip to other machines."""
        chosen = choose_lookups(self._first.client.home, lookups, relays)
        folder = project_folder(self._first.permissions) if chosen.lookups else ""
        return self._call(
            MintInvite(
                ttl=ttl,
                uses=uses,
                lookups=chosen.lookups,
                relays=chosen.relays,
                folder=folder,
                trust=trust,
            )
        )

    def expel(self, peer: str) -> Expulsion:
        """Remove a peer's machine for good, and change the key. Only an owner can."""
        return self._call(ExpelMachine(peer=peer))

    def add_owner(self, peer: str) -> MachineList:
        return self._call(AddOwner(peer=peer))

    def leave(self, *, force: bool = False) -> Left:
        """It is refused while you have open tasks, unless `force` ends them."""
        return self._call(LeaveGossip(force=force))

    def peers(self) -> list[PeerView]:
        return self._call(ListPeers())["peers"]

    # Messages

    def msg(self, peer: str, text: Text = "", *, attach: Sequence[PathLike] = ()) -> Sent:
        """Send a sealed message. It is on disk when this returns, and waits for an absent peer."""
        if not isinstance(peer, str):  # None would mean everyone
            raise Usage("a peer is a name or a fingerprint")
        return self._send(peer, text, attach)

    def broadcast(self, text: Text = "", *, attach: Sequence[PathLike] = ()) -> Sent:
        return self._send(None, text, attach)

    def _send(self, peer: str | None, text: Text, attach: Sequence[PathLike]) -> Sent:
        content = self._content(text, attach, SendMessages(peer=peer, messages=()))
        if not content.text and not content.files:
            raise Refusal("the message is empty")
        return each_sent(self._call(SendMessages(peer=peer, messages=[content])))[0]

    def inbox(
        self, *, wait: float = 0, limit: int = 1000
    ) -> AbstractContextManager[list[EventView]]:
        """Unread mail, which is marked read only if the block ends cleanly."""
        return contextmanager(self._lend)(wait, limit)  # a decorator would load `contextlib`

    def _lend(self, wait: float, limit: int) -> Iterator[list[EventView]]:
        with self._first.client.another() as client:  # closing it ends the loan
            mail = client.call(ReadInbox(wait=wait, limit=limit, stream=True, quiet=True))
            yield mail["events"]
            if mail["loan"]:
                client.call(ConfirmRead(loan=mail["loan"]))

    def history(self, *, search: str = "", limit: int = 20, before: str = "") -> list[EventView]:
        """The latest events, oldest first. `before` takes an event's id."""
        answer = self._call(ListHistory(words=search, limit=limit, before=before))
        if "unsearched" in answer:
            warnings.warn(unsearched(answer["unsearched"]), stacklevel=2)
        return answer["events"]

    def show(self, id: str, *, wait: float = 0, until: str = "read") -> WholeEvent:
        """One whole message. For your own, wait until it is carried, stored or read."""
        event = self._call(ShowEvent(id=id, wait=wait, until=until))
        event["text"] = self._transfer.whole(event["text"], event.pop("body", None))
        event.pop("truncated", None)
        return event

    def save(self, id: str, output: PathLike, *, force: bool = False) -> list[str]:
        """Save a message's files, or else its exact text. Returns the paths."""
        transfer, event = self._transfer, self._call(ShowEvent(id=id))
        text = transfer.text_file(f"{event['id']}.txt", event["text"], event.get("body"))
        contents = transfer.contents(event.get("files", ())) or [text]
        return transfer.save(contents, os.fspath(output), force)

    # Tasks

    def task(
        self,
        peer: str,
        brief: Text,
        *,
        attach: Sequence[PathLike] = (),
        wait: float = 0,
        approval: bool = True,
    ) -> TaskView:
        """Delegate. With a `wait`, the answer is the task once it is your turn or time is up."""
        content = self._content(brief, attach, SendMessages(peer=peer, messages=()))
        if not content.text.strip():
            raise Refusal("the brief is empty")
        id = os.urandom(8).hex()
        send = SendTask(id=id, peer=peer, content=content, wait=wait, approval=approval)
        return self._whole_if_cut(self._call(send))

    def act(
        self,
        id: str,
        move: Move,
        text: Text = "",
        *,
        attach: Sequence[PathLike] = (),
        wait: float = 0,
    ) -> TaskView:
        """Make a move in a task, as `gossip task MOVE` does."""
        content, once = self._content(text, attach, ShowTask(id=id)), os.urandom(8).hex()
        collected = None
        if move in ("result", "fail", "reject", "ask"):
            content, collected = checkout.with_change(self._transfer, id, content)
        task = self._call(ActOnTask(id=id, verb=move, content=content, message_id=once, wait=wait))
        if collected and move != "ask":
            collected.remove()
        return self._whole_if_cut(task)

    def checkout(self, id: str) -> CheckedOut:
        """A workspace for a git run's task, from which returning the result collects the change."""
        return checkout.check_out(self._transfer, id)

    def show_task(self, id: str, *, wait: float = 0) -> TaskView:
        task, whole = self._call(ShowTask(id=id, wait=wait)), self._transfer.whole
        task["brief"] = whole(task["brief"], task.pop("brief_body", None))
        task["note"] = whole(task["note"], task.pop("note_body", None))
        if task["result"] is not None:
            task["result"] = whole(task["result"], task.pop("result_body", None))
        task.pop("truncated", None)
        return task

    def tasks(self, *, limit: int = 30) -> list[TaskView]:
        """Open ones first, each with only the start of its texts."""
        return self._call(ListTasks(limit=limit))["tasks"]

    def fetch(
        self, id: str, output: PathLike, *, brief: bool = False, force: bool = False
    ) -> list[str]:
        """Save what the other side of a task sent: its files, or else its text."""
        transfer, task = self._transfer, self._call(ShowTask(id=id))
        noted = [] if brief else task.get("note_files", [])
        if brief or task["role"] == "worker":
            name, text, body = "brief.txt", task["brief"], task.get("brief_body")
            files = task.get("brief_files", []) + noted
        elif task["result"] is not None or noted:
            name, text, body = "result.txt", task["result"] or "", task.get("result_body")
            files = task.get("result_files", []) + noted
        else:
            how = "has no result yet" if task["turn"] else "ended with no result"
            raise Refusal(f"task {task['task']} {how}; see `gossip task show {task['task']}`")
        contents = transfer.contents(files) or [transfer.text_file(name, text, body)]
        return transfer.save(contents, os.fspath(output), force)

    def serve(
        self,
        function: Callable[[Assignment], Returned],
        *,
        allow: Sequence[str] = (),
        slots: int = 1,
        timeout: float = 3600,
    ) -> None:
        """Do tasks with a function, until the agent is closed or leaves its gossips.

        It takes the tasks of peers that are in `allow`, trusted or granted. What the function
        returns is the result, and an exception fails the task.
        """
        serve.with_function(
            self._transfer.client, function, several("allow", allow), slots, timeout
        )

    def _whole_if_cut(self, task: TaskView) -> TaskView:
        return self.show_task(task["task"]) if task.get("truncated") else task

    # Edits, and what needs the person

    def edits(self) -> EditList:
        """Whose each uncommitted edit is, and which have been lost."""
        return restore.current(self._transfer.client)

    def restore_edits(self, id: str) -> Restored:
        return restore.restore(self._transfer.client, self._first.permissions, id)

    def waiting(self) -> list[WaitingItem]:
        """Everything that needs the person, oldest first."""
        return self._call(ListWaiting())["items"]

    def answer(self, id: str, text: str = "", *, verb: Verb = "answer") -> Answered:
        """Settle one of those, as the person. A verdict's `verb` is approve or revise."""
        return self._call(AnswerWaiting(id=id, verb=verb, text=text))

    # Shared state

    def state(self) -> JsonObject:
        return self._call(GetDocument(name="state"))["document"]

    def merge_state(self, patch: Mapping[str, JsonValue]) -> None:
        """Objects merge key by key, None deletes a key, and any other value is replaced whole."""
        patches.leaves("state", patch := dict(patch))  # refuses here what no document could hold
        self._call(MergeDocument(name="state", patch=patch))

    def claim(self, path: str) -> None:
        """Become the `owner` of the object at KEY/KEY in the state. Of rivals, only one can."""
        self._call(ClaimItem(path=path))

    # Runs

    def orchestrate(
        self,
        plan: Mapping[str, object] | PathLike,
        *,
        workers: Sequence[str] = (),
        spawn: Sequence[str] = (),
        wait: float | None = None,
        max_tokens: int | None = None,
        max_cost: float | None = None,
        timeout: float | None = None,
    ) -> RunReport:
        """Run a plan or a plan's file, until it ends, needs your verdict, or `wait` is over."""
        options = Options(
            workers=several("workers", workers),
            spawn=several("spawn", spawn),
            wait=wait,
            max_tokens=max_tokens,
            max_cost=max_cost,
            timeout=timeout,
        )
        return orchestrate.run_plan(self._transfer, orchestrate.load(plan), options)

    def dry_run(
        self,
        plan: Mapping[str, object] | PathLike,
        *,
        workers: Sequence[str] = (),
        spawn: Sequence[str] = (),
    ) -> DryRun:
        """Who would run a plan, and how its checks fare on the starting commit."""
        options = Options(workers=several("workers", workers), spawn=several("spawn", spawn))
        return orchestrate.dry_run(self._transfer, orchestrate.load(plan), options)

    def resume(
        self,
        run: str,
        plan: Mapping[str, object] | PathLike | None = None,
        *,
        approve: Sequence[str] = (),
        revise: Mapping[str, str] = frozendict(),
        answer: Mapping[str, str] = frozendict(),
        retry: bool | Sequence[str] = False,
        cancel: bool = False,
        wait: float | None = None,
        max_tokens: int | None = None,
        max_cost: float | None = None,
        timeout: float | None = None,
    ) -> RunReport:
        """Settle subtasks, by id, and attend to a run again. Checks run only from a given plan."""
        options = Options(
            resume=run,
            approve=several("approve", approve),
            revise=[*revise.items()],
            answer=[*answer.items()],
            retry=() if retry is True else [retry] if isinstance(retry, str) else retry or None,
            cancel=cancel,
            max_tokens=max_tokens,
            max_cost=max_cost,
            timeout=timeout,
            wait=wait,
        )
        given = None if plan is None else orchestrate.load(plan)
        return orchestrate.run_plan(self._transfer, given, options)

    def runs(self, *, limit: int = 20) -> list[ListedRun]:
        return self._call(ListRuns(limit=limit))["runs"]


def several[T](argument: str, items: Sequence[T]) -> Sequence[T]:
    if isinstance(items, str | os.PathLike):
        raise Usage(f"{argument} takes a list")
    return items


def each_sent(batch: SentBatch) -> list[Sent]:
    shared: Delivery = {"status": batch["status"], "to": batch["to"], "gossip": batch["gossip"]}
    if batch.get("held"):
        shared["held"] = True
    return [{"id": id, **shared} for id in batch["ids"]]
