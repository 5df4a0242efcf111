"""`gossip work --a2a`: an outside A2A agent does a member's tasks."""

import json
from collections import OrderedDict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import h11
import trio
from attrs import define, evolve, field, frozen

from gossip.actors.a2a_http import http
from gossip.actors.client.asynchronous import AsyncClient
from gossip.actors.worker.driver import Job
from gossip.protocol import a2a, codec, text
from gossip.protocol.a2a import Artifact, Message, Part, TaskState, TaskStatus, with_chunk
from gossip.protocol.control.answers.a2a import LatestRequest
from gossip.protocol.control.operations.a2a import GetLatestRequest, ReportForAgent
from gossip.protocol.control.operations.documents import MergeDocument
from gossip.protocol.errors import Refusal
from gossip.protocol.interop import card
from gossip.protocol.interop.rpc import CARD_PATH, read
from gossip.protocol.shared.document import Json
from gossip.protocol.work.budget import Metering

_UNBEGUN = (TaskState.UNSPECIFIED, TaskState.SUBMITTED)
_ACTIVE = (*_UNBEGUN, TaskState.WORKING)
_INTERRUPTED = (TaskState.INPUT_REQUIRED, TaskState.AUTH_REQUIRED)
_UNHEARD = TaskStatus(TaskState.UNSPECIFIED)
_QUICK = 10.0  # for what an agent should answer at once
_FIRST_POLL, _LAST_POLL = 0.1, 2.0
_REMEMBERED = 4096


@frozen
class _Update:
    task_id: str = ""
    context_id: str = ""
    status: TaskStatus | None = None
    artifact: Artifact | None = None
    append: bool = False
    last_chunk: bool = False
    metadata: Json | None = None


a2a.camel_case(_Update)


@frozen
class _Response:
    task: a2a.Task | None = None
    message: Message | None = None
    status_update: _Update | None = None
    artifact_update: _Update | None = None


a2a.camel_case(_Response)


@define
class _Remote:
    """The agent's own task."""

    id: str = ""
    context: str = ""
    status: TaskStatus = _UNHEARD
    artifacts: dict[str, Artifact] = field(factory=dict)
    metadata: Json = field(factory=dict)


class Agent:
    """An A2A server, through its JSON-RPC interface."""

    def __init__(self, url: http.Url, token: str) -> None:
        self.url, self._token, self.tenant = url, token, ""

    @asynccontextmanager
    async def open(
        self, target: str, body: bytes = b""
    ) -> AsyncIterator[tuple[h11.Response, http.Wire]]:
        headers = {"host": self.url.authority, "a2a-version": card.A2A_VERSION}
        headers |= {"content-type": "application/json"} if body else {}
        headers |= {"accept": "application/json, text/event-stream"}
        headers |= {"authorization": f"Bearer {self._token}"} if self._token else {}
        encoded = [(name.encode(), value.encode()) for name, value in headers.items()]
        async with http.dial(self.url) as stream:
            response, wire = await http.request(
                stream, b"POST" if body else b"GET", target, encoded, body
            )
            if response.status_code in (401, 403):
                raise Refusal("the agent refuses this worker; give its token with --token-file")
            if response.status_code != 200:
                error = None
                with trio.move_on_after(_QUICK), suppress(Refusal):
                    error = _json(await wire.body()).get("error")
                said = f": {_describe(error)}" if error else ""
                raise Refusal(f"the agent answered with HTTP status {response.status_code}{said}")
            yield response, wire

    def request(self, method: str, params: Json) -> bytes:
        params = params | ({"tenant": self.tenant} if self.tenant else {})
        return json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode()

    async def call(self, method: str, **params: object) -> Any:
        async with self.open(self.url.target, self.request(method, params)) as (_, wire):
            return _result(await wire.body())


class A2aDriver:
    metering = live_metering = Metering.NOTHING
    harness, announces_start = card.OUTSIDE_AGENT, False

    def __init__(self, agent: Agent, client: AsyncClient, name: str, streams: bool) -> None:
        self._agent, self._client, self.model, self._streams = agent, client, name, streams
        # The agent has one client, so only these keep one initiator out of another's affairs.
        self._tasks = OrderedDict[tuple[str, str], _Remote]()
        self._contexts = OrderedDict[tuple[str, str], str]()

    async def run(self, job: Job) -> None:
        with self._client.another() as client:
            await self._run(job, client)

    async def _run(self, job: Job, client: AsyncClient) -> None:
        asked = await client.call(GetLatestRequest(id=job.task))
        remote, message = self._address(job, asked)
        turn = _Turn(self._agent, client, job.task, remote, asked["wants_chunks"])
        try:
            await turn.take(message, asked["request"], self._streams)
        finally:
            _remember(self._contexts, (asked["initiator"], asked["context"]), remote.context)
            if remote.status.state not in _INTERRUPTED:
                remote.artifacts.clear()
            if remote.id and remote.status.state in _ACTIVE:
                with trio.move_on_after(_QUICK, shield=True), suppress(Refusal):
                    await self._agent.call("CancelTask", id=remote.id)

    def _address(self, job: Job, asked: LatestRequest) -> tuple[_Remote, Message]:
        """An answer continues the agent's task. Anything else begins one, in the same context."""
        message, who = read(Message, asked["message"]), asked["initiator"]
        earlier = self._tasks.get((who, job.task))
        if earlier and earlier.status.state in _INTERRUPTED:
            remote = evolve(earlier, status=_UNHEARD)
        else:
            remote = _Remote(context=self._contexts.get((who, asked["context"]), ""))
            if job.turn > 1:  # the agent's task is over, or this worker has restarted
                others = [part for part in message.parts if part.text is None]
                message = evolve(message, parts=[Part(job.prompt), *others])
        known = (self._tasks.get((who, id)) for id in (*message.reference_task_ids, job.task))
        references = tuple(task.id for task in known if task and task.id not in ("", remote.id))
        _remember(self._tasks, (who, job.task), remote)
        return remote, evolve(
            message, task_id=remote.id, context_id=remote.context, reference_task_ids=references
        )


@define
class _Turn:
    """One message to the agent, and all that follows until it has done or needs input."""

    agent: Agent
    client: AsyncClient
    task: str
    remote: _Remote
    wants_chunks: bool

    async def take(self, message: Message, request: Json, streams: bool) -> None:
        params: Json = {"message": codec.plain(message), "configuration": {}}
        if metadata := request.get("metadata"):
            params["metadata"] = metadata
        if modes := request.get("acceptedOutputModes"):
            params["configuration"]["acceptedOutputModes"] = modes
        if streams:
            await self._stream(params)
        else:
            # An answer blocks, or the question that it answers could be taken for a new one.
            params["configuration"]["returnImmediately"] = not message.task_id
            await self._hear(read(_Response, await self.agent.call("SendMessage", **params)))
        pause = _FIRST_POLL
        while self.remote.status.state in _ACTIVE:
            if not self.remote.id:
                raise Refusal("the agent answered with neither a task nor a message")
            await trio.sleep(pause)
            pause = min(2 * pause, _LAST_POLL)
            polled = await self.agent.call("GetTask", id=self.remote.id, historyLength=0)
            await self._hear(_Response(read(a2a.Task, polled)))

    async def _stream(self, params: Json) -> None:
        agent, is_answer = self.agent, bool(self.remote.id)
        request = agent.request("SendStreamingMessage", params)
        async with agent.open(agent.url.target, request) as (response, wire):
            if "event-stream" not in http.header(response.headers, b"content-type"):
                await self._hear(read(_Response, _result(await wire.body())))
                return
            events = http.Events(wire)
            with suppress(http.Broken):  # the task may have outlived its stream
                while self.remote.status.state in _ACTIVE and (data := await events.next()):
                    heard = read(_Response, _result(data))
                    if not (is_answer and heard.task and heard.task.status.state in _INTERRUPTED):
                        await self._hear(heard)
                    is_answer = False

    async def _hear(self, heard: _Response) -> None:
        remote, status, event = self.remote, None, None
        if task := heard.task:
            remote.id, remote.context, status = task.id, task.context_id, task.status
            remote.metadata = task.metadata or {}
            for artifact in task.artifacts:
                if (held := remote.artifacts.get(artifact.artifact_id)) != artifact:
                    await self._chunk(
                        _Update(artifact=artifact), not held and status.state is TaskState.COMPLETED
                    )
        elif update := heard.status_update or heard.artifact_update:
            remote.id, remote.context, status = update.task_id, update.context_id, update.status
            event = update.metadata if status else None
            remote.metadata |= event or {}  # as the server's own task takes it in
            await self._chunk(update)
        elif message := heard.message:
            remote.context = message.context_id or remote.context
            status = TaskStatus(TaskState.COMPLETED, message)
        if status and (event or evolve(status, timestamp="") != remote.status):
            remote.status = evolve(status, timestamp="")
            whole = list(remote.artifacts.values()) if status.state is TaskState.COMPLETED else []
            # An A2A client is shown nothing until it is known whether there will be a task.
            if event or status.message or status.state not in _UNBEGUN or self.wants_chunks:
                await self._report(
                    status=remote.status,
                    artifacts=whole,
                    event={"metadata": event},
                    bare=not remote.id,
                )

    async def _chunk(self, update: _Update, is_in_result: bool = False) -> None:
        if update.artifact:
            with_chunk(self.remote.artifacts, update.artifact, update.append)
            if self.wants_chunks and not is_in_result:
                flags = {"append": update.append, "lastChunk": update.last_chunk}
                chunk = flags | {"metadata": update.metadata}
                working = TaskStatus(TaskState.WORKING)
                await self._report(status=working, artifacts=[update.artifact], chunk=chunk)

    async def _report(self, **report: object) -> None:
        report["metadata"] = self.remote.metadata
        await self.client.call(ReportForAgent(id=self.task, report=codec.plain(report)))


def _remember(
    memory: OrderedDict[tuple[str, str], Any], key: tuple[str, str], value: object
) -> None:
    memory[key] = value
    memory.move_to_end(key)
    if len(memory) > _REMEMBERED:
        memory.popitem(last=False)


def _json(body: bytes) -> Json:
    with suppress(ValueError, RecursionError):
        if isinstance(found := json.loads(body), dict):
            return found
    raise Refusal("the agent's answer is not a JSON object")


def _result(body: bytes) -> Any:
    answer = _json(body)
    if "result" not in answer:
        raise Refusal(f"the agent refused: {_describe(answer.get('error'))}")
    return answer["result"]


def _describe(error: object) -> str:
    """A JSON-RPC error in words."""
    fields = error if isinstance(error, dict) else {"message": error}
    message, code = fields.get("message"), fields.get("code")
    said = text.line(message, 500) if message and isinstance(message, str) else "it gave no reason"
    return f"{said} (error {code})" if type(code) is int else said


@frozen
class _Interface:
    url: str = ""
    protocol_binding: str = ""
    protocol_version: str = ""
    tenant: str = ""


a2a.camel_case(_Interface)


@frozen
class _Card:
    name: str = ""
    supported_interfaces: tuple[_Interface, ...] = ()
    capabilities: dict[str, Any] = field(factory=dict)


a2a.camel_case(_Card)


async def start(url: str, token: str, client: AsyncClient) -> A2aDriver:
    """Read the agent's card, and make its skills the member's."""
    agent = Agent(http.Url.parse(url), token)
    with trio.move_on_after(_QUICK) as patience:
        async with agent.open(agent.url.folder.removesuffix(CARD_PATH) + CARD_PATH) as (_, wire):
            given = _json(await wire.body())
    if patience.cancelled_caught:
        raise Refusal(f"{agent.url.origin} did not give its Agent Card in {_QUICK:.0f} s")
    found = read(_Card, given)
    usable = [
        interface
        for interface in found.supported_interfaces
        if interface.protocol_binding == "JSONRPC"
        and interface.protocol_version.partition(".")[0] in ("", "1")
    ]
    if not usable:
        raise Refusal(f"the card at {agent.url.origin} has no JSONRPC interface of A2A 1.0")
    # The card chooses the path alone: briefs and the token go to the host that the user named.
    agent.url = evolve(agent.url, target=http.Url.parse(usable[0].url).target)
    agent.tenant = usable[0].tenant
    claims = dict.fromkeys(card.FIELDS) | codec.plain(read(card.Claims, given))
    with client.another() as once:
        await once.call(MergeDocument(name="meta", patch={"cards": {"me": claims}}))
    return A2aDriver(agent, client, found.name, bool(found.capabilities.get("streaming")))
