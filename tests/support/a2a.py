"""The official A2A SDK as an independent peer: its client, made strict, and a server."""

import asyncio
import http.client
import json
import os
import socket
import sqlite3
import threading
import uuid
from collections.abc import Sequence
from contextlib import asynccontextmanager, closing, contextmanager
from unittest import mock
from urllib.parse import urlsplit

# The SDK warns on import unless its old tracing is off.
os.environ["OTEL_INSTRUMENTATION_A2A_SDK_ENABLED"] = "false"

import cbor2
import uvicorn
from a2a import types
from a2a.client import ClientConfig, create_client
from a2a.client.transports import jsonrpc
from a2a.helpers import new_task_from_user_message
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.utils.errors import UnsupportedOperationError
from google.api.field_behavior_pb2 import REQUIRED, field_behavior
from google.protobuf.json_format import MessageToDict, ParseDict
from httpx import AsyncClient
from starlette.applications import Starlette

from gossip.protocol.cipher import Cipher
from tests.support.processes import PATIENCE

State = types.TaskState


@asynccontextmanager
async def sdk_client(url, token="", streaming=True):
    """Finds the agent by its card. Any field that the SDK's types lack is an error."""
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    async with AsyncClient(
        headers=headers, timeout=PATIENCE, trust_env=False, verify=False
    ) as http:
        ParseDict((await http.get(f"{url}/.well-known/agent-card.json")).json(), types.AgentCard())
        with mock.patch.object(jsonrpc, "parse_lenient", ParseDict):
            yield await create_client(url, ClientConfig(streaming=streaming, httpx_client=http))


def message(*parts, **fields):
    parts = [{"text": part} if isinstance(part, str) else part for part in parts]
    return {"messageId": str(uuid.uuid4()), "role": "ROLE_USER", "parts": parts, **fields}


def sending(*parts, **fields):
    return ParseDict({"message": message(*parts, **fields)}, types.SendMessageRequest())


async def until(events, state):
    """A stream's events as JSON, up to the one that has this state."""
    found = []
    async for event in events:
        found.append(MessageToDict(event))
        if state in (event.task.status.state, event.status_update.status.state):
            return found
    raise AssertionError(found)


def fetch(url, body=None, **headers):
    """One plain request. Returns the response, with its body as `data`."""
    address = urlsplit(url)
    connection = http.client.HTTPConnection(address.netloc, timeout=PATIENCE)
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    try:
        connection.request(
            "GET" if body is None else "POST",
            address.path or "/",
            body,
            {"content-type": "application/json", **headers},
        )
        response = connection.getresponse()
        response.data = response.read()
        return response
    finally:
        connection.close()


def rpc(url, token, method, /, **params):
    body = json.dumps({"jsonrpc": "2.0", "id": 7, "method": method, "params": params})
    answer = json.loads(fetch(url, body, authorization=f"Bearer {token}", a2a_version="1.0").data)
    assert answer["id"] == 7
    return answer


class Scripted(AgentExecutor):
    """Does what the first word of a message says, and otherwise returns its parts."""

    def __init__(self):
        self.go_on, self.canceled = threading.Event(), threading.Event()
        self.headers = {}

    async def execute(self, context, queue):
        word, self.headers = context.get_user_input().split(), context.call_context.state["headers"]
        task = TaskUpdater(queue, context.task_id, context.context_id)

        def say(text):
            return task.new_agent_message([types.Part(text=text)], {"mood": "fine"})

        if word == ["hello"]:
            return await queue.enqueue_event(say("hello yourself"))
        if word == ["err"]:
            raise UnsupportedOperationError("I do not do that")
        if not context.current_task:
            begun = new_task_from_user_message(context.message)
            begun.metadata.update({"desk": "four"})
            await queue.enqueue_event(begun)
        if word == ["linger"]:
            await asyncio.Event().wait()
        if word == ["brief"]:
            return await task.complete(say("no more"))
        if word == ["annotate"]:
            modes = list(context.configuration.accepted_output_modes)
            await task.update_status(State.TASK_STATE_WORKING, metadata={"modes": modes})
            piece = {"artifactId": "a", "parts": [{"text": "x"}]}
            update = {"taskId": context.task_id, "contextId": context.context_id, "artifact": piece}
            update["metadata"] = context.metadata
            await queue.enqueue_event(ParseDict(update, types.TaskArtifactUpdateEvent()))
            return await task.update_status(State.TASK_STATE_COMPLETED, metadata={"cost_usd": 2})
        endings = {"ask": task.requires_input, "login": task.requires_auth, "fail": task.failed}
        endings |= {"reject": task.reject, "quit": task.cancel}
        if word and word[0] in endings:
            return await endings[word[0]](say(f"I {word[0]}"))
        await task.start_work(say("on it"))
        if word == ["hang"]:
            await asyncio.Event().wait()
        if word == ["slowly"]:
            await task.add_artifact([types.Part(text="one ")], "story", last_chunk=False)
            await asyncio.to_thread(self.go_on.wait, PATIENCE)
            await task.add_artifact([types.Part(text="two")], "story", append=True, last_chunk=True)
        else:
            await task.add_artifact(list(context.message.parts), "echo", "Echo", {"n": 1})
        return await task.complete(say("done"))

    async def cancel(self, context, queue):
        self.canceled.set()
        await TaskUpdater(queue, context.task_id, context.context_id).cancel()


@contextmanager
def sdk_server(streaming=True, tls=(None, None)):
    """Yields its executor, with the server's `url`. `tls` is a certificate and its key."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        agent, port = Scripted(), listener.getsockname()[1]
        scheme = "https" if tls[0] else "http"
        agent.url = f"{scheme}://127.0.0.1:{port}"
        interface = {"url": f"{scheme}://localhost:{port}/rpc", "protocolBinding": "JSONRPC"}
        card = {
            "name": "Echo",
            "description": "Says it back",
            "version": "2",
            "defaultInputModes": ["text/plain"],
            "defaultOutputModes": ["text/plain"],
            "supportedInterfaces": [interface | {"protocolVersion": "1.0"}],
            "capabilities": {"streaming": streaming, "extendedAgentCard": True},
            "skills": [{"id": "echo", "name": "Echo", "description": "Echoes", "tags": ["test"]}],
        }
        card = ParseDict(card, types.AgentCard())
        handler = DefaultRequestHandler(agent, InMemoryTaskStore(), card, extended_agent_card=card)
        routes = [*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/rpc")]
        config = uvicorn.Config(
            Starlette(routes=routes),
            log_config=None,
            ws="none",
            timeout_graceful_shutdown=1,
            ssl_certfile=tls[0],
            ssl_keyfile=tls[1],
        )
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield agent
        finally:
            agent.go_on.set()
            server.should_exit = True
            thread.join()


async def tour(client, agent):
    """What an SDK client sees of a `Scripted` agent. It is the same by every route."""
    parts = [
        {"text": "caf\u00e9", "metadata": {"lang": "fr"}},
        {"data": {"snake_case": [1.5, None]}},
        {"data": None, "metadata": {"why": "nothing"}},
        {"raw": "AP8=", "filename": "two.bin", "mediaType": "application/octet-stream"},
        {"url": "https://example.com/x.png"},
        {"text": "x" * 300_000},
        {"data": ["y" * 300_000]},
    ]
    events = await until(client.send_message(sending(*parts)), State.TASK_STATE_COMPLETED)
    echo = {"artifactId": "echo", "name": "Echo", "parts": parts, "metadata": {"n": 1}}
    assert [e["artifactUpdate"]["artifact"] for e in events if "artifactUpdate" in e] == [echo]
    said = [e["statusUpdate"]["status"]["message"] for e in events if "statusUpdate" in e]
    assert [(m["parts"], m["metadata"]) for m in said] == [
        ([{"text": text}], {"mood": "fine"}) for text in ("on it", "done")
    ]
    first = events[0]["task"]["id"]
    assert MessageToDict(await client.get_task(types.GetTaskRequest(id=first)))["artifacts"] == [
        echo
    ]

    [reply] = [event async for event in client.send_message(sending("hello"))]
    assert reply.message.parts[0].text == "hello yourself"

    request = sending("annotate")
    request.metadata.update({"trace_id": "t1"})
    request.configuration.accepted_output_modes.append("text/x")
    begun, *events = await until(client.send_message(request), State.TASK_STATE_COMPLETED)
    notes = [{"modes": ["text/x"]}, {"trace_id": "t1"}, {"cost_usd": 2}]
    assert [update["metadata"] for event in events for update in event.values()] == notes, events
    done = await client.get_task(types.GetTaskRequest(id=begun["task"]["id"]))
    assert MessageToDict(done)["metadata"] == {"desk": "four", **notes[0], **notes[2]}

    agent.go_on.clear()
    chunks = []
    async for event in client.send_message(sending("slowly")):
        if event.HasField("artifact_update"):
            update = event.artifact_update
            chunks.append((update.artifact.parts[0].text, update.append, update.last_chunk))
            assert agent.go_on.is_set() == update.append
            agent.go_on.set()  # so the first chunk came before the second was made
    assert chunks == [("one ", False, False), ("two", True, True)]

    for word, state in [("ask", "INPUT_REQUIRED"), ("login", "AUTH_REQUIRED")]:
        asked = await until(client.send_message(sending(word)), State.Value(f"TASK_STATE_{state}"))
        ids = {"taskId": asked[0]["task"]["id"], "contextId": asked[0]["task"]["contextId"]}
        await until(client.send_message(sending("blue", **ids)), State.TASK_STATE_COMPLETED)
    for word, state in [("fail", "FAILED"), ("reject", "REJECTED"), ("quit", "CANCELED")]:
        await until(client.send_message(sending(word)), State.Value(f"TASK_STATE_{state}"))

    agent.canceled.clear()
    hanging = client.send_message(sending("hang"))
    id = (await until(hanging, State.TASK_STATE_WORKING))[0]["task"]["id"]
    subscription = client.subscribe(types.SubscribeToTaskRequest(id=id))
    assert (await anext(subscription)).task.id == id
    assert {first, id} <= {t.id for t in (await client.list_tasks(types.ListTasksRequest())).tasks}
    canceled = await client.cancel_task(types.CancelTaskRequest(id=id))
    assert canceled.status.state == State.TASK_STATE_CANCELED
    for stream in (hanging, subscription):
        await until(stream, State.TASK_STATE_CANCELED)
    assert await asyncio.to_thread(agent.canceled.wait, PATIENCE)


def check_logs(*agents):
    """Every entry that these homes hold, as it was signed, is a whole A2A object to the SDK.

    Returns the kinds, and for tasks the verbs, that were there.
    """
    seen = set()
    for agent in agents:
        cipher = Cipher((agent.home / "local.key").read_bytes(), os.urandom)
        with closing(sqlite3.connect(agent.home / "gossip.db")) as db:
            rows = db.execute("SELECT sealed FROM events WHERE log IS NOT NULL").fetchall()
        for (sealed,) in rows:
            entry = json.loads(json.dumps(cbor2.loads(cipher.open(sealed))))
            kind, [(name, body)] = entry.pop("kind"), entry.items()
            _check_required(ParseDict(body, {"message": types.Message, "task": types.Task}[name]()))
            seen.add(body["metadata"]["gossip.leg"]["verb"] if kind == "task" else kind)
    return seen


def _check_required(value):
    present = dict(value.ListFields())
    for field in value.DESCRIPTOR.fields:
        is_required = REQUIRED in field.GetOptions().Extensions[field_behavior]
        assert field in present or not is_required, (field.full_name, value)
    assert not isinstance(value, types.Part) or value.WhichOneof("content")
    for field, inner in present.items():
        if field.message_type and field.message_type.file is value.DESCRIPTOR.file:
            for item in inner if isinstance(inner, Sequence) else [inner]:
                _check_required(item)
