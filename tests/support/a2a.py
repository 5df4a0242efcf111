"""The official A2A SDK as an independent peer: its client, made strict, and a server."""

import asyncio
import http.client
import json
import os
import socket
import threading
import uuid
from contextlib import asynccontextmanager, contextmanager
from unittest import mock
from urllib.parse import urlsplit

# The SDK warns on import unless its old tracing is off.
os.environ["OTEL_INSTRUMENTATION_A2A_SDK_ENABLED"] = "false"

import uvicorn
from a2a import types
from a2a.client import ClientConfig, create_client
from a2a.client.transports import jsonrpc
from a2a.helpers import new_task_from_user_message
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from google.protobuf.json_format import MessageToDict, ParseDict
from httpx import AsyncClient
from starlette.applications import Starlette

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
        if not context.current_task:
            await queue.enqueue_event(new_task_from_user_message(context.message))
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
def sdk_server(streaming=True):
    """Yields its executor, with the server's `url`."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        agent, port = Scripted(), listener.getsockname()[1]
        agent.url = f"http://127.0.0.1:{port}"
        interface = {"url": f"http://localhost:{port}/rpc", "protocolBinding": "JSONRPC"}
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
            Starlette(routes=routes), log_config=None, ws="none", timeout_graceful_shutdown=1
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
