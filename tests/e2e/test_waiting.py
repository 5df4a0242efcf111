"""`gossip waiting`, and reading a gossip without joining it."""

import json
import os
import time

import pytest

from gossip import connect
from tests.support.checkouts import Session, fill, sh
from tests.support.processes import PATIENCE

pytestmark = [pytest.mark.system, pytest.mark.usefixtures("outside_a_harness")]


def listed(agent, *kinds):
    """Wait until the list holds exactly these kinds, in this order."""
    deadline = time.monotonic() + PATIENCE
    while True:
        items = agent.call("waiting")["items"]
        if [item["kind"] for item in items] == [*kinds]:
            return items
        assert time.monotonic() < deadline, items
        time.sleep(0.05)


def person_beside(agents, agent):
    person = agents("", beside=agent)
    person.env["USER"] = "pat"
    return person


def delegate(owner, worker, verb, text):
    id = owner.call("task.send", peer=worker.name, content={"text": "Port it"})["task"]
    worker.mail()
    worker.call("task.act", id=id, verb=verb, content={"text": text})
    return id


def test_questions_blockers_and_verdicts_are_listed_and_answered(agents):
    ann, bob = agents.gossip("ann", "bob", together=True)
    person = person_beside(agents, ann)
    assert person.run("waiting") == "Nothing is waiting for you.\n"
    asked = delegate(ann, bob, "ask", "Which port?\x1b[2J")
    done = delegate(ann, bob, "result", "Ported")
    question, verdict = listed(ann, "question", "verdict")
    assert (question["who"], verdict["text"]) == ("bob", "Ported")
    assert "| Which port?\\x1b[2J" in person.run("waiting")

    assert "--approve" in person.refused("waiting", "answer", verdict["id"], "looks good")
    assert "empty" in person.refused("waiting", "answer", question["id"], " ")
    person.run("waiting", "answer", question["id"], "8080")
    person.run("waiting", "answer", verdict["id"], "--revise", "Again")
    listed(ann)
    assert [bob.call("task.show", id=id)["note"] for id in (asked, done)] == ["8080", "Again"]
    bob.call("task.act", id=done, verb="result", content={"text": "Better"})
    [later] = listed(ann, "verdict")
    assert "nothing that is waiting" in person.refused("waiting", "answer", verdict["id"], "x")
    person.run("waiting", "answer", later["id"], "--approve")
    assert ann.call("task.show", id=done, wait=PATIENCE)["state"] == "completed"

    bob.call("read", loan=bob.call("inbox")["loan"])
    bob.run("post", "blocker", "No key")
    settled = ann.json("post", "question", "Tabs?")["id"]
    bob.run("post", "decision", "Spaces", "--resolves", settled)
    [blocker] = listed(ann, "blocker")
    person.run("waiting", "answer", blocker["id"], "Use the test key")
    listed(ann)
    [answer] = [event for event in bob.call("inbox")["events"] if event["kind"] == "msg"]
    assert (answer["from"], answer["text"].splitlines()[1]) == ("pat", "Use the test key")


def test_a_run_is_listed_while_it_needs_a_verdict_or_a_worker(agents):
    ann, bob = agents.gossip("ann", "bob", together=True)
    plan = agents.folder / "plan.json"
    steps = [{"id": "one", "brief": "x", "criteria": "good"}]
    steps += [{"id": "two", "brief": "y", "after": ["one"]}]
    plan.write_text(json.dumps({"goal": "Port", "subtasks": steps}))
    ann.run("orchestrate", plan, "--workers", "bob", "--wait", "0", status=3)
    [event] = bob.mail()
    bob.call("task.act", id=event["task"], verb="result", content={"text": "Done"})
    [verdict] = listed(ann, "verdict")
    assert "one of run" in verdict["text"]
    with connect(home=ann.home) as script:
        assert script.waiting() == [verdict]
        script.answer(verdict["id"], verb="approve")
    listed(ann)
    bob.run("leave", "--force")
    assert "--resume" in listed(ann, "stalled")[0]["next"]


def test_prompts_and_held_wakes_come_and_go_and_are_announced(agents):
    ann, notes = agents("ann"), agents.folder / "notes"
    os.mkfifo(notes)
    ann.configure(f"""notify = '(echo "$GOSSIP_KIND $GOSSIP_WHO"; cat) >{notes}'""")
    ann.cwd = fill(agents.folder / "shop")
    ann.run("join")
    bob, session = agents("bob", beside=ann), Session(ann, ann.cwd)
    bob.call("join.project", folder=str(ann.cwd))
    following = bob.start("waiting", "--follow", "--json")
    assert following.json() == {"items": []}

    def ask(**call):
        payload = {"session_id": "ann", "cwd": str(ann.cwd), **call}
        assert ann.run("hook", "claude", "asks", stdin=json.dumps(payload)) == ""

    ask(**(call := {"tool_name": "Bash", "tool_input": {"command": "deploy the-secret"}}))
    [item] = following.json()["items"]
    assert (item["kind"], item["who"]) == ("permission", "ann")
    assert item["text"] == "Bash: deploy the-secret"
    heard = notes.read_text()
    assert heard.startswith("permission ann\n") and "secret" not in heard
    assert bob.call("peers")["peers"][0]["state"] == "waiting"
    assert "Answer it in Claude Code" in bob.refused("waiting", "answer", item["id"], "yes")

    session.hook("tool", tool_name="Bash", tool_input={"command": "beside it"})
    ann.kill()
    bob.run("status")
    assert listed(bob, "permission") == [item]
    session.hook("tool", **call)
    assert bob.call("waiting")["items"] == []

    ask(tool_name="AskUserQuestion", tool_input={"questions": [{"question": "Red or blue?"}]})
    assert listed(bob, "question")[0]["text"] == "Red or blue?"
    session.hook("stop")
    bob.run("wake", "pause")
    bob.run("msg", "ann", "hello")
    listed(bob, "held")
    bob.run("wake", "resume")
    listed(bob)


def test_linked_machines_share_one_list(agents):
    laptop, server = agents.gossip("laptop", "server")
    worker = agents("worker", beside=server)
    worker.run("join", server.json("status")["gossips"][0]["hash"])
    task = delegate(server, worker, "ask", "Which port?")
    assert "To finish" in laptop.run("waiting", "link", "server")
    [unshared] = listed(server, "question")
    assert "nothing that is waiting" in laptop.refused("waiting", "answer", unshared["id"], "x")
    server.run("waiting", "link", "laptop")
    [item] = listed(laptop, "question")
    assert item["machine"]
    assert laptop.json("waiting", "answer", item["id"], "8080")["settled"]
    assert worker.call("task.show", id=task, wait=PATIENCE)["note"] == "8080"

    worker.run("post", "blocker", "No key")
    listed(laptop, "blocker")
    server.run("waiting", "unlink", "laptop")
    listed(laptop)


def test_the_persons_shell_reads_the_repositorys_gossip_and_no_direct_mail(agents):
    ann = agents("ann")
    bob, person = agents("bob", beside=ann), person_beside(agents, ann)
    ann.cwd = bob.cwd = fill(agents.folder.resolve() / "shop")
    for agent in (ann, bob):
        agent.run("join")
    ann.run("broadcast", "for all")
    ann.run("post", "plan", "my plan")
    letter = ann.json("msg", "bob", "private letter")["id"]
    task = ann.json("task", "send", "bob", "private brief")["task"]
    bob.call("task.act", id=task, verb="result", content={"text": "private result"})
    unread = bob.call("digest")
    assert "is in no gossip" in person.refused("peers")

    sh(ann.cwd, "git worktree add -q ../other")
    for person.cwd in (ann.cwd / "src", agents.folder / "other"):
        assert [peer["name"] for peer in person.json("peers")["peers"]] == ["ann", "bob"]
    assert "my plan" in person.run("board") and "my plan" in person.run("board", "ann")
    history, tasks = person.run("history", "--json"), person.run("task", "list", "--json")
    assert "for all" in history and task in tasks and "private" not in history + tasks
    assert "ann for bob" in person.run("task", "list")
    assert person.run("history", "--search", "private") == "nothing found\n"
    assert "no message" in person.refused("show", letter)
    assert "is in no gossip" in person.refused("inbox") + person.refused("broadcast", "x")
    assert "is in no gossip" in person.refused("peers", "--as", "eve")
    assert bob.call("digest") == unread
    assert len(ann.call("peers")["peers"]) == 1
