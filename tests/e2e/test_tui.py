import re
import signal
import subprocess
import time

import pytest
from rich.cells import cell_len

from gossip.actors.client import launcher
from tests.support.processes import PATIENCE
from tests.support.runs import by_id, plan
from tests.support.terminal import ESCAPE, Terminal

HOSTILE = "[bold]宽字符[/] \x1b]0;title\x07\x1b[2J \u202eevil"


def say(agent, task, verb, words):
    agent.call("task.act", id=task, verb=verb, content={"text": words})


def test_a_person_watches_and_steps_in_and_nothing_is_marked_read(agents):
    alice, bob = agents.gossip("alice", "bob", together=True)
    with Terminal(alice, "top") as top:
        top.shows("No tasks. Hand one out")
        bob.call("send", peer="alice", messages=[HOSTILE])
        top.shows(re.escape(r"[bold]宽字符[/] \x1b]0;title\x07"))
        task = alice.call("task.send", peer="bob", content={"text": "count sheep"})["task"]
        top.shows("submitted .*alice → bob .*count sheep")
        top.press("\t\ta", "there is no result to approve yet")
        say(bob, task, "result", "three")
        top.shows("needs verdict")
        top.press("\r", r"Result.*\n.*│ three")
        top.press("rcount agian\x17again\r", "Earlier result")
        assert bob.call("task.show", id=task)["note"] == "count again"
        say(bob, task, "result", "four")
        top.shows("│ four")
        top.press("a", "Approve task")
        say(bob, task, "result", "five")
        top.press("y", "changed since you looked")
        top.shows("│ five")
        top.press("ay", "✓ completed")
        top.press("\t\r", "stored +alice")
        top.press("m\x1b[200~two\rlines\x1b[201~\r", "stored for bob")
        top.press("p", "wakes paused")
        top.press("h", "control")
        top.press("q")
        assert top.finish() == 0
    assert "\x1b]0;" not in top.output and "\u202e" not in top.output
    assert alice.call("wakes")["paused"]
    assert HOSTILE in [event["text"] for event in alice.call("inbox")["events"]]
    assert ("pat", "two\nlines") in [(e["from"], e["text"]) for e in bob.call("inbox")["events"]]


def test_a_plan_is_judged_and_canceled_through_its_run(agents):
    alice, bob = agents.gossip("alice", "bob", together=True)
    first = {"id": "first", "brief": "one", "criteria": "good"}
    path = plan(alice, first, {"id": "second", "brief": "two", "after": ["first"]})
    run = alice.json("orchestrate", path, "--workers", "bob", "--wait", 0, status=3)
    with Terminal(alice, "top", size=(200, 50)) as top:
        top.shows("second +· blocked +← first")
        top.shows("submitted")
        say(bob, by_id(run)["first"]["task"], "result", "uno")
        top.shows("first +◆ needs verdict")
        top.press("\t\tay", "first +✓ done +bob +judged: uno")
        top.shows("second +● working")
        top.press("\x1b[Zcy", "canceled 1/2")
    assert alice.call("run.report", run=run["run"])["counts"] == {"done": 1, "canceled": 1}


@pytest.mark.system
def test_what_is_waiting_comes_first_rings_and_is_answered(agents):
    alice, bob = agents.gossip("alice", "bob", together=True)
    bob.run("post", "question", "Which port?")
    task = alice.call("task.send", peer="bob", content={"text": "count sheep"})["task"]
    with Terminal(alice, "top", size=(160, 40)) as top:
        top.shows(r"╭─ Waiting .*\n.*question +bob +<1m +Which port\?")
        assert "\a" not in top.output
        say(bob, task, "result", "three")
        top.prints("\a")
        top.press("a", "press r to answer that")
        top.press("r8080\r", "▌verdict +bob +<1m +three")
        top.press("ay", "Nothing is waiting for you")
    assert bob.call("task.show", id=task)["state"] == "completed"
    assert any(event["text"].endswith("\n8080") for event in bob.call("inbox")["events"])


@pytest.mark.system
def test_run_outlives_a_restart_and_stops_only_the_supervisor_that_it_started(agents):
    alice = agents("alice")
    with Terminal(alice, "run", NO_COLOR="1") as run:
        run.shows("gossip join")
        for name in ("one", "two"):
            alice.call("create", terms={"name": name})
        run.shows("one +two")
        run.press("gbhello\r", "pat → all .*hello")
        run.process.send_signal(signal.SIGTERM)
        assert run.finish() == 0
    assert not launcher.is_held(str(alice.home))
    assert not re.search(r"\x1b\[(\d+;)*[34]\d(;\d+)*m", run.output)
    with Terminal(alice, "run", "--in", "two") as run:
        run.shows("hello")
        alice.kill()
        run.shows("disconnected")
        alice.run("broadcast", "back again", "--in", "two")
        run.shows("back again")
        run.press("q")
        assert run.finish() == 0
    assert "back again" in alice.run("top", "--in", "two")
    assert "hello" not in alice.run("top", "--in", "one")


def test_commands_have_colour_and_progress_only_on_a_terminal(agents):
    alice, _ = agents.gossip("alice", "審査員", together=True)
    plain = alice.run("peers")
    with Terminal(alice, "peers", "--as", "alice", PYTHONPROFILEIMPORTTIME="1") as peers:
        peers.finish()
    assert "\x1b[32monline" in peers.output and " rich" not in peers.output
    assert "\x1b" not in plain and plain in ESCAPE.sub("", peers.output).replace("\r", "")
    header, row = plain.splitlines()
    assert header.index("STATE") == cell_len(row[: row.index("online")])
    alice.call("task.send", peer="審査員", content={"text": "宽" * 100})
    with Terminal(alice, "task", "list", "--as", "alice") as listed:
        listed.finish()
    assert max(map(cell_len, ESCAPE.sub("", listed.output).splitlines())) in (79, 80)
    alice.run("inbox")
    with Terminal(alice, "inbox", "--as", "alice", "--wait", 90) as inbox:
        inbox.prints("waiting")


@pytest.mark.system
def test_the_demo_is_watched_and_ends_with_its_report(agents):
    with Terminal(agents("visitor"), "demo", size=(200, 50)) as demo:
        demo.shows("linus +stopped")
        demo.shows("slug +✓ done")
        assert demo.finish() == 0
    assert "gossip plug" in demo.output.rpartition("\x1b[?1049l")[2]


@pytest.mark.system
def test_a_crowd_and_a_flood_in_tmux(agents):
    lead, far = agents.gossip("lead", "far")
    hash = lead.call("status")["gossips"][0]["hash"]
    crowd = [agents(f"審査員{n}", beside=(lead, far)[n % 2]) for n in range(48)]
    for agent in crowd:
        agent.call("join", hash=hash)

    def tmux(*words):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", agents.folder / "tmux", *words]
        return subprocess.run(command, env=lead.env, capture_output=True, text=True).stdout

    def shows(pattern, width, height):
        """Whatever it holds, each line of the frame ends at the terminal's edge."""
        deadline = time.monotonic() + PATIENCE
        while True:
            screen = tmux("capture-pane", "-p")
            frame = [line for line in screen.splitlines() if line[:1] in ("╭", "│", "├", "╰")]
            fits = len(frame) >= height - 4 and {cell_len(line) for line in frame} == {width}
            if fits and re.search(pattern, screen):
                return
            assert time.monotonic() < deadline, screen

    tmux("new-session", "-d", "-x", "80", "-y", "24", *lead.command("top"))
    try:
        shows("50 of 50 online", 80, 24)
        for n in range(500):
            lead.call("task.send", peer=crowd[n % 48].name, content={"text": f"{HOSTILE} {n}"})
        shows("500 open of 500", 80, 24)
        for width, height in ((200, 50), (80, 24)):
            tmux("resize-window", "-x", str(width), "-y", str(height))
            for batch in range(2):
                far.call("send", peer="lead", messages=[f"{width}.{batch} 洪水 {HOSTILE}"] * 1000)
                tmux("send-keys", "?")
                shows("switch gossip", width, height)
                tmux("send-keys", "Escape")
                shows(f"{width}.{batch} 洪水", width, height)
    finally:
        tmux("send-keys", "q")
        tmux("kill-session")
