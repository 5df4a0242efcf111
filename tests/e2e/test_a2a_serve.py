import asyncio
import base64
import json
import queue
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest
from a2a import types
from a2a.utils import errors
from google.protobuf.json_format import MessageToDict, ParseDict

from gossip.protocol.work.tasks import Verb
from tests.support.a2a import State, check_logs, fetch, message, rpc, sdk_client, sending, until
from tests.support.processes import PATIENCE, Agents

NOW = {"returnImmediately": True}


@pytest.fixture(scope="module")
def served():
    """Alice serves. Bob and Carol are under another supervisor."""
    agents = Agents()
    try:
        alice, bob = agents.gossip("alice", "bob")
        carol = agents("carol", beside=bob)
        carol.run("join", alice.json("status")["gossips"][0]["hash"])
        first = alice.start("a2a", "serve", "--json").json()
        url = f"{first['url']}/peers/bob"

        def call(method, **params):
            return rpc(url, first["token"], method, **params)

        yield SimpleNamespace(alice=alice, bob=bob, carol=carol, at=url, call=call, **first)
    finally:
        agents.close()


def act(agent, id, verb, text=""):
    """A move of the worker's, once the task has reached it."""
    while id not in {task["task"] for task in agent.call("task.list", limit=500)["tasks"]}:
        agent.call("read", loan=agent.call("inbox", wait=1)["loan"])
    agent.call("task.show", id=id, wait=PATIENCE)
    agent.call("task.act", id=id, verb=verb, content={"text": text})


def begin(served, *parts, configuration=NOW, **fields):
    sent = served.call(
        "SendMessage", message=message(*parts, **fields), configuration=configuration
    )
    return sent["result"]["task"]["id"]


def test_the_official_client_works_with_a_member_of_another_supervisor(served):
    bob = served.bob
    bob.run("meta", "merge", '{"cards":{"me":{"skills":[{"id":"r","name":"Rust"}]}}}')

    async def main():
        async with sdk_client(served.at, served.token) as client:
            stream = client.send_message(sending("paint it", contextId="house"))
            task = (await anext(stream)).task
            assert (task.status.state, task.context_id) == (State.TASK_STATE_SUBMITTED, "house")
            subscription = client.subscribe(types.SubscribeToTaskRequest(id=task.id))
            assert (await anext(subscription)).task.id == task.id
            act(bob, task.id, "progress", "mixing")
            act(bob, task.id, "ask", "which colour?")
            said = [e.status_update.status.message.parts[0].text async for e in stream]
            assert said == ["mixing", "which colour?"]
            stream = client.send_message(sending("blue", taskId=task.id))
            assert (await anext(stream)).task.status.state == State.TASK_STATE_WORKING
            act(bob, task.id, "result", "painted")
            for events in (stream, subscription):
                *_, result, _ = await until(events, State.TASK_STATE_COMPLETED)
                assert result["artifactUpdate"]["artifact"]["parts"] == [{"text": "painted"}]
                assert not [event async for event in events]
            whole = await client.get_task(types.GetTaskRequest(id=task.id))
            assert [m.parts[0].text for m in whole.history] == ["paint it", *said, "blue"]
            last = await client.get_task(types.GetTaskRequest(id=task.id, history_length=1))
            assert len(last.history) == 1
            with pytest.raises(errors.TaskNotCancelableError):
                await client.cancel_task(types.CancelTaskRequest(id=task.id))
            with pytest.raises(errors.UnsupportedOperationError):
                await anext(client.subscribe(types.SubscribeToTaskRequest(id=task.id)))
            other = begin(served, "never mind")
            canceled = await client.cancel_task(types.CancelTaskRequest(id=other))
            assert canceled.status.state == State.TASK_STATE_CANCELED
            listed = await client.list_tasks(types.ListTasksRequest(context_id="house"))
            assert [one.id for one in listed.tasks] == [task.id]
            card = await client.get_extended_agent_card(types.GetExtendedAgentCardRequest())
            assert [skill.name for skill in card.skills] == ["Rust"]
        return task.id

    id = asyncio.run(main())
    assert id not in {event["task"] for event in served.alice.call("inbox", peek=True)["events"]}


def test_a_blocking_send_completes_with_no_approval_and_files_cross_both_ways(served):
    bob, folder = served.bob, served.bob.cwd
    (folder / "small").write_bytes(b"\0\1")
    (folder / "large").write_bytes(large := bytes(range(256)) * 70_000)
    bob.call("read", loan=bob.call("inbox")["loan"])

    def work():
        id = next(event["task"] for event in bob.mail() if event.get("verb") == "send")
        bob.run("task", "fetch", id, "--output", "got")
        bob.run("task", "result", id, "--attach", "small", "--attach", "large")

    worker = threading.Thread(target=work)
    worker.start()
    sent = served.call("SendMessage", message=message("see", {"raw": "_-8", "filename": "in"}))
    worker.join()
    task = MessageToDict(ParseDict(sent["result"], types.SendMessageResponse()))["task"]
    assert task["status"]["state"] == "TASK_STATE_COMPLETED"
    assert (folder / "got").read_bytes() == b"\xff\xef"
    small, by_address = task["artifacts"][0]["parts"]
    assert (base64.b64decode(small["raw"]), small["filename"]) == (b"\0\1", "small")
    assert fetch(by_address["url"], authorization=f"Bearer {served.token}").data == large
    assert fetch(by_address["url"]).status == 401


def test_pages_cover_every_task_once(served):
    ids, found, token = [begin(served, "n", contextId="paged") for _ in range(5)], [], ""
    for _ in range(3):
        page = served.call("ListTasks", context_id="paged", page_size=2, page_token=token)["result"]
        assert ParseDict(page, types.ListTasksResponse()).total_size == 5
        found, token = found + [task["id"] for task in page["tasks"]], page["nextPageToken"]
    assert (found, token) == (ids[::-1], "")
    for query in (
        {"status": "TASK_STATE_FAILED"},
        {"statusTimestampAfter": "2999-01-01T00:00:00Z"},
    ):
        assert served.call("ListTasks", contextId="paged", **query)["result"]["tasks"] == []


def test_the_root_broadcasts_and_has_the_documents(served):
    sent = rpc(served.url, served.token, "SendMessage", message=message("all hands"))["result"]
    id = ParseDict(sent, types.SendMessageResponse()).message.message_id
    events = served.carol.mail()
    assert (id, "all hands") in [(event["id"], event["text"]) for event in events]
    merged = served.call("MergeDocument", name="state", patch={"a_b": 1, "c": None})
    assert merged["result"] == served.call("GetDocument")["result"] == {"document": {"a_b": 1}}


def test_webhooks_get_each_event_and_stay_on_loopback(served):
    calls = queue.Queue()

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            calls.put((self.headers["authorization"], ParseDict(body, types.StreamResponse())))
            self.send_response_only(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Hook) as hook:
        hook.timeout = PATIENCE
        config = {"url": f"http://127.0.0.1:{hook.server_port}/", "id": "h"}
        config["authentication"] = {"scheme": "Bearer", "credentials": "s3"}
        id = begin(served, "go", configuration=NOW | {"taskPushNotificationConfig": config})
        create = "CreateTaskPushNotificationConfig"
        assert served.call(create, taskId=id, url="http://hook.invalid/")["error"]["code"] == -32602
        assert served.call(create, taskId="0", **config)["error"]["code"] == -32001
        made = served.call(create, taskId=id, url=config["url"])["result"]
        assert served.call("GetTaskPushNotificationConfig", **made)["result"] == made
        assert served.call("DeleteTaskPushNotificationConfig", **made)["result"] == {}
        listed = served.call("ListTaskPushNotificationConfigs", taskId=id)["result"]
        configs = ParseDict(listed, types.ListTaskPushNotificationConfigsResponse()).configs
        assert [one.id for one in configs] == ["h"]
        act(served.bob, id, "result", "gone")
        hook.handle_request(), hook.handle_request()
    (credentials, artifact), (_, status) = calls.get_nowait(), calls.get_nowait()
    assert credentials == "Bearer s3" and artifact.artifact_update.artifact.parts[0].text == "gone"
    assert status.status_update.status.state == State.TASK_STATE_COMPLETED


def request(method="GetTask", **params):
    return json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})


@pytest.mark.parametrize(
    ("body", "headers", "status", "code"),
    [
        ("{nope", {}, 200, -32700),
        pytest.param("[" * 100_000, {}, 200, -32700, id="deep"),
        (b"\xff\xfe{", {}, 200, -32700),
        ("[]", {}, 200, -32600),
        ('{"id": 1, "method": "GetTask"}', {}, 200, -32600),
        (request("tasks/get"), {"a2a_version": "1.0"}, 200, -32601),
        (request(id="x", historyLength=2.0), {}, 200, -32001),
        (request(), {}, 200, -32602),
        (request(id="\ud800"), {}, 200, -32602),
        (request(id="x", historyLength=-1), {}, 200, -32602),
        (request("GetDocument", name="other"), {}, 200, -32602),
        (request("ListTasks", pageSize=101), {}, 200, -32602),
        (request("ListTasks", pageToken="junk"), {}, 200, -32602),
        (request("SendMessage", message=message()), {}, 200, -32602),
        (request("SendMessage", message=message({"raw": "!"})), {}, 200, -32602),
        (request("SendMessage", message=message({"text": "a", "url": "b"})), {}, 200, -32602),
        (request("SendMessage", message=message("a", taskId="f")), {}, 200, -32001),
        (request("SubscribeToTask", id=""), {}, 200, -32001),
        (request(id="x"), {"content_type": "text/plain"}, 200, -32005),
        (request(id="x"), {"a2a_version": "0.3"}, 200, -32009),
        (request("tasks/get"), {}, 200, -32009),
        pytest.param(" " * (13 << 20), {}, 413, -32600, id="oversized"),
        (request(id="x"), {"authorization": "Bearer wrong"}, 401, -32600),
        (request(id="x"), {"authorization": ""}, 401, -32600),
        (request(id="x"), {"origin": "http://localhost"}, 403, -32600),
        (request(id="x"), {"host": "localhost.example"}, 403, -32600),
    ],
    ids=lambda value: "" if isinstance(value, str | dict) else None,
)
def test_each_bad_request_gets_its_own_error(served, body, headers, status, code):
    response = fetch(served.at, body, **{"authorization": f"Bearer {served.token}", **headers})
    assert (response.status, json.loads(response.data)["error"]["code"]) == (status, code)


def test_a_card_without_the_token_gives_nothing_away(served):
    def card(name, **headers):
        return fetch(f"{served.url}/peers/{name}/.well-known/agent-card.json", **headers)

    bearer = f"Bearer {served.token}"
    assert card("bob").data.replace(b"bob", b"eve") == card("eve").data
    assert ParseDict(json.loads(card("bob").data), types.AgentCard()).security_requirements
    assert card("eve", authorization=bearer).status == 404
    whole = card("bob", authorization=bearer)
    assert whole.headers["last-modified"] and whole.headers["cache-control"]
    assert card("bob", authorization=bearer, if_none_match=whole.headers["etag"]).status == 304


def test_a2a_call_reaches_only_the_callers_own_tasks(served):
    alice, params = served.alice, json.dumps({"message": message("by hand")})
    sent = alice.json("a2a", "call", "bob", "SendMessage", params, "--wait", 0, status=3)
    query = json.dumps({"id": sent["task"]["id"]})
    stream = alice.start("a2a", "call", "bob", "SubscribeToTask", query, "--json")
    assert stream.json()["task"]["status"]["state"] == "TASK_STATE_SUBMITTED"
    act(served.bob, sent["task"]["id"], "fail", "no")
    assert stream.json()["statusUpdate"]["status"]["state"] == "TASK_STATE_FAILED"
    assert "TASK_NOT_FOUND" in served.carol.refused("a2a", "call", "bob", "GetTask", query)
    assert "TASK_NOT_FOUND" in alice.refused("a2a", "call", "carol", "CancelTask", query)
    assert served.carol.json("a2a", "call", "/", "ListTasks")["tasks"] == []


def test_every_kind_of_entry_in_a_log_parses_strictly(served):
    alice, bob = served.alice, served.bob
    (alice.cwd / "long").write_text("long " * 20_000)
    bulky = "--file", "long", "--attach", "long"
    alice.run("broadcast", *bulky), alice.run("msg", "bob", *bulky)
    alice.call("post", kind="blocker", content={"text": "stuck"})
    id = alice.json("task", "send", "bob", *bulky)["task"]

    def ask_for(verb):
        alice.call("task.show", id=id, wait=PATIENCE)
        alice.call("task.act", id=id, verb=verb, content={"text": verb})

    act(bob, id, "progress"), act(bob, id, "ask", "which?"), ask_for("answer")
    act(bob, id, "result", "first"), ask_for("revise")
    bob.call("task.show", id=id, wait=PATIENCE), bob.run("task", "result", id, *bulky)
    ask_for("approve")
    for verb in ("fail", "reject", "withdraw"):
        act(bob, begin(served, "one more"), verb, "no")
    served.call("CancelTask", id=begin(served, "the last"))
    verbs = {verb.value for verb in Verb} - {"interrupt"}  # only a headless worker's feed sends it
    assert check_logs(alice, bob) == {"broadcast", "msg", "post", *verbs}


def test_a_port_out_of_range_is_not_wrapped_round(served):
    assert "expected a port" in served.alice.run("a2a", "serve", "--port", 99999, status=2)
