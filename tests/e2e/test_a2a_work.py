import asyncio
import json

import pytest

from tests.support.a2a import check_logs, message, rpc, sdk_client, sdk_server, tour
from tests.support.processes import PATIENCE


@pytest.mark.system
def test_an_a2a_server_is_a_member_whose_objects_pass_through_unchanged(agents):
    alice, echo = agents.gossip("alice", "echo")
    (echo.cwd / "token").write_text("its own\n")
    served = alice.start("a2a", "serve", "--json").json()
    url = f"{served['url']}/peers/echo"

    async def main(agent):
        async with sdk_client(url, served["token"]) as client:
            await tour(client, agent)

    with sdk_server() as agent:
        echo.start("work", "--a2a", agent.url, "--allow", "alice", "--token-file", "token").line()
        asyncio.run(main(agent))
        assert agent.headers["authorization"] == "Bearer its own"
        card = rpc(url, served["token"], "GetExtendedAgentCard")["result"]
        assert (card["description"], card["skills"][0]["id"]) == ("Says it back", "echo")
        for configuration in ({}, {"returnImmediately": True}):
            said = {"message": message("hello", contextId="mine"), "configuration": configuration}
            reply = rpc(url, served["token"], "SendMessage", **said)["result"]["message"]
            assert (reply["parts"], reply["contextId"]) == ([{"text": "hello yourself"}], "mine")
            assert "taskId" not in reply
        brief = rpc(url, served["token"], "SendMessage", message=message("brief"))["result"]["task"]
        assert brief["status"]["message"]["parts"] == [{"text": "no more"}]
        said = {"message": message("linger"), "configuration": {"returnImmediately": True}}
        queued = rpc(url, served["token"], "SendMessage", **said)["result"]["task"]
        assert queued["status"]["state"] == "TASK_STATE_SUBMITTED"
        rpc(url, served["token"], "CancelTask", id=queued["id"])
        refused = alice.call("task.send", peer="echo", content={"text": "err"}, wait=PATIENCE)
        assert refused["note"].endswith("the agent refused: I do not do that (error -32004)")
        plan = [{"id": "a", "brief": "PASS it on", "check": "grep -q PASS", "worker": "echo"}]
        (alice.cwd / "plan.json").write_text(json.dumps({"goal": "echo", "subtasks": plan}))
        run = alice.json("orchestrate", "plan.json", "--wait", PATIENCE)
        assert run["state"] == "done" and run["subtasks"][0]["result"].startswith("PASS it on")
    check_logs(alice, echo)
    failed = alice.call("task.send", peer="echo", content={"text": "anyone?"}, wait=PATIENCE)
    assert failed["state"] == "failed" and "nothing answers" in failed["note"]
    assert "nothing answers" in echo.refused("work", "--a2a", agent.url)


def test_a_server_that_cannot_stream_is_polled_and_takes_answers_and_change_requests(agents):
    alice, echo = agents.gossip("alice", "echo", together=True)

    def say(verb, text):
        return alice.call("task.act", id=id, verb=verb, content={"text": text}, wait=PATIENCE)

    with sdk_server(streaming=False) as agent:
        echo.start("work", "--a2a", agent.url, "--allow", "alice").line()
        asked = alice.call("task.send", peer="echo", content={"text": "ask"}, wait=PATIENCE)
        id = asked["task"]
        assert (asked["awaiting"], asked["note"]) == ("answer", "I ask")
        assert say("answer", "blue")["result"] == "blue"
        sent = alice.call("task.send", peer="echo", content={"text": "draft"}, wait=PATIENCE)
        id = sent["task"]
        assert say("revise", "louder")["result"].endswith("draft\n\n## Change request\nlouder")
