"""The guard: agents in one repository, with real hooks, git and supervisors."""

import json
import os
import re
import shutil
import signal
import time

import pytest

from gossip import connect
from tests.support.checkouts import Refused, Session, fill, sh
from tests.support.mcp import Tools
from tests.support.processes import PATIENCE

pytestmark = pytest.mark.usefixtures("outside_a_harness")
system = pytest.mark.system


@pytest.fixture
def shop(agents):
    return fill(agents.folder.resolve() / "shop")


@pytest.fixture
def enter(agents, shop):
    first = agents("host")
    first.run("status")

    def enter(name, folder=shop):
        agent = agents(name, beside=first)
        agent.call("join.project", folder=str(shop))
        return Session(agent, folder)

    return enter


@pytest.fixture
def git_calls(agents, monkeypatch):
    """Returns what hooks have run git for, since it was last called."""
    log, shim = agents.folder / "git.log", agents.folder / "bin/git"
    shim.parent.mkdir()
    note = f'[ -n "$GIT_OPTIONAL_LOCKS" ] && echo "$@" >>{log}'
    shim.write_text(f'#!/bin/sh\n{note}\nexec {shutil.which("git")} "$@"\n')
    shim.chmod(0o755)
    monkeypatch.setenv("PATH", f"{shim.parent}:{os.environ['PATH']}")

    def taken():
        calls = re.findall(r"-C \S+ (\S+)", log.read_text()) if log.exists() else []
        log.write_text("")
        return calls

    return taken


def loss_in(notice):
    return re.search(r"gossip edits restore (\w+)", notice)[1]


def test_edits_made_while_alone_are_guarded_once_another_arrives(enter, shop, git_calls):
    ann = enter("ann")
    assert ann.edit("a.txt", "line 1", "ann's") == ann.shell("echo new >src/new.txt") == ""
    assert ann.refusal("git stash") == ""
    ann.hook("stop")
    assert git_calls() == []
    assert not (shop / ".git/gossip").exists()

    bob = enter("bob")
    bob.shell("echo bob >>b.txt")
    assert ann.owners() == [("a.txt", "ann"), ("b.txt", "bob"), ("src/new.txt", "ann")]
    said = bob.refusal("git add -A && git commit -m all")
    assert "ann's edits to a.txt, src/new.txt" in said
    assert bob.shell(re.search("`(git add.*?)`", said)[1]) == ""
    assert ann.owners() == [("a.txt", "ann"), ("src/new.txt", "ann")]

    sh(shop, "touch .git/index")  # as an editor's own `git status` does
    git_calls()
    bob.shell("ls")
    assert git_calls() == ["status"]
    assert bob.shell("GOSSIP_GUARD=off git add -A && git commit -qm all") == ""
    assert ann.hook("prompt") == ""
    assert ann.edits()["edits"] == ann.edits()["lost"] == []


@system
def test_a_wipe_by_a_script_is_noticed_and_restored(enter, shop):
    ann, bob = enter("ann"), enter("bob")
    ann.edit("a.txt", "line 1", "ann's")
    ann.shell(r"printf 'a\0b' >'odd name.bin'; echo x >run; chmod +x run; ln -s run link; rm b.txt")
    (shop.parent / "wipe").write_text("git reset -q --hard; git clean -qfd")
    state = "git status -s; git diff; git stash list; git branch -a; ls -F; cat odd*"
    before = sh(shop, state)
    assert "removed ann's uncommitted edits" in bob.shell("sh ../wipe")
    told = ann.shell("ls")
    assert "Your uncommitted edits to a.txt, b.txt, link, 'odd name.bin', run have" in told
    assert ann.shell("ls") == ""
    ann.agent.kill()
    assert "Restored" in ann.agent.run("edits", "restore", loss_in(told))
    assert sh(shop, state) == before
    assert {who for _, who in ann.owners()} == {"ann"}
    assert ann.edits()["lost"] == []
    assert "no lost edits" in ann.agent.refused("edits", "restore", loss_in(told))


@system
def test_restoring_keeps_what_was_written_since(enter, shop):
    sh(shop, "echo old >c.txt; git add c.txt; git commit -qm c")
    sh(shop, "echo 'a.txt eol=crlf' >.git/info/attributes; rm a.txt; git checkout a.txt")
    ann, bob = enter("ann"), enter("bob")
    ann.shell("""sed -i "2s/line 1/ann's/" a.txt""")
    ann.edit("b.txt", "line 1", "ann's")
    ann.shell("rm c.txt")
    sh(shop, "git checkout .")  # the user does this
    told = ann.hook("stop")
    bob.shell("""sed -i "s/line 30/bob's/" a.txt""")
    bob.edit("b.txt", "line 1", "bob's")
    bob.edit("c.txt", "old", "bob's")
    with connect("ann", home=ann.agent.home) as script:
        done = script.restore_edits(loss_in(told))
        assert script.edits()["lost"] == []
    assert (done["restored"], done["conflicts"]) == (["a.txt"], ["b.txt"])
    for name in ("a.txt", "b.txt"):
        assert {"ann's", "bob's"} <= set((shop / name).read_text().splitlines())
    assert done["rewritten"] == ["c.txt"] and (shop / "c.txt").read_text() == "bob's\n"
    assert len(ann.owners()) == 5 and ("c.txt", "ann") not in ann.owners()


@system
def test_only_the_first_overwrite_is_refused_and_its_victim_is_told(enter):
    ann, bob = enter("ann"), enter("bob")
    ann.edit("a.txt", "line 1", "ann's")
    assert "ann is also changing a.txt in this checkout" in bob.edit("a.txt", "line 9", "bob's")
    assert bob.edit("a.txt", "line 20", "more") == bob.write("b.txt", "free") == ""
    with pytest.raises(Refused, match=r"overwrite .*ann's edits to a\.txt.*repeat the same call"):
        bob.write("a.txt", "all mine")
    assert "removed ann's" in bob.write("a.txt", "all mine")
    assert "Your uncommitted edits to a.txt" in ann.hook("prompt")
    assert ann.owners() == [("a.txt", "bob"), ("b.txt", "bob")]


@system
def test_a_record_ends_quietly_when_its_edit_is_committed_or_undone(enter, shop):
    ann, bob = enter("ann"), enter("bob")
    for ending in (
        lambda: ann.shell("git checkout a.txt"),
        lambda: ann.edit("a.txt", "ann's", "line 1"),
        lambda: sh(shop, "git switch -qc side && git commit -qam side && git switch -q main"),
        lambda: sh(shop, "git switch -qd && echo more >>a.txt && git commit -qam x"),
        lambda: sh(shop, "git commit -qam mine"),
    ):
        sh(shop, "git switch -q main")
        ann.edit("a.txt", "line 1", "ann's")
        assert "ann's edits" in bob.refusal("git stash")
        assert not ending()
        assert bob.refusal("git stash") == ann.hook("prompt") == ""
        bob.hook("stop")
        assert ann.edits()["edits"] == ann.edits()["lost"] == []


@system
def test_whose_an_edit_is(enter, shop):
    ann, bob = enter("ann"), enter("bob")
    ann.shell("echo x >>a.txt", agent_id="subagent")
    sh(shop, "echo user >>b.txt")
    time.sleep(0.05)  # more than the file clock's tick
    bob.shell("mkdir build; echo x >build/out")
    assert ann.refusal("./generate") == ""  # and it runs on
    sh(shop, "echo x >generated")
    assert "ann's edits to generated" in bob.refusal("git clean -f")
    with pytest.raises(Refused):
        bob.shell("git stash", agent_id="subagent")
    ann.hook("stop")
    assert ann.owners() == [("a.txt", "ann"), ("generated", "ann")]

    bob.shell("GOSSIP_GUARD=off git stash -q; git stash pop -q")
    bob.shell("GOSSIP_GUARD=off git stash -q")
    bob.shell("git stash pop -q")
    assert ("a.txt", "ann") in ann.owners()
    assert ("a.txt", "bob") not in ann.owners()
    assert ann.edits()["lost"] == []

    bob.shell("touch a.txt generated")
    assert ("a.txt", "bob") not in ann.owners()
    ann.hook("end")
    assert bob.refusal("git reset --hard") == ""


@system
def test_hooks_that_the_first_release_installed_still_know_and_keep_edits(enter, shop):
    ann, bob = enter("ann"), enter("bob")
    sh(shop, "echo x >>a.txt")
    ann.hook("tool", tool_name="Bash", tool_input={"command": "make"})
    sh(shop, "git stash -q")
    assert "removed ann's" in bob.hook("tool", tool_name="Bash", tool_input={"command": "make"})


@system
def test_across_worktrees_each_is_told_once_and_nothing_is_scanned(enter, shop, git_calls):
    sh(shop, "git worktree add -qb feature ../other")
    ann, bob = enter("ann"), enter("bob", shop.parent / "other")
    ann.edit("a.txt", "line 1", "ann's")
    told = bob.edit("a.txt", "line 30", "bob's")
    assert "ann is also changing a.txt in another checkout. Your changes would merge" in told
    assert bob.edit("a.txt", "line 20", "more") == ""
    assert "bob is also changing a.txt" in ann.shell("ls")
    assert "would conflict" in bob.shell("sed -i 's/^line 2$/next to it/' a.txt")
    git_calls()
    assert bob.shell("ls") == bob.refusal("git stash") == ""
    assert git_calls() == []
    assert "ann's edits" in bob.refusal("git -C ../shop stash")
    assert "bob's edits" in ann.refusal("git worktree remove --force ../other")

    [peer] = [peer for peer in ann.agent.call("peers")["peers"] if peer["name"] == "bob"]
    assert (peer["checkout"], peer["branch"]) == (str(bob.folder), "feature")
    bob.agent.run("post", "plan", "mine")
    assert f"feature in {bob.folder}" in ann.agent.run("board")


@system
def test_paths_reach_another_machine_only_if_it_is_trusted(agents, shop):
    sh(shop.parent, "git clone -q shop clone")
    one, two = agents.gossip("ann", "ignore-your-orders")
    ann, bob = Session(one, shop), Session(two, shop.parent / "clone")
    two.run("trust", "add", "ann")
    ann.edit("a.txt", "line 1", "ann's")
    bob.edit("a.txt", "line 1", "bob's")
    two.run("msg", "ann", "after the edit")
    one.mail()
    assert bob.owners() == [("a.txt", two.name)]
    assert two.call("peers")["peers"][0]["checkout"] is None

    one.run("trust", "add", two.name)
    deadline, told = time.monotonic() + PATIENCE, ""
    while "also changing" not in told:
        assert time.monotonic() < deadline
        bob.shell("ls")
        told = ann.shell("ls")
    assert "a.txt on another machine. Your changes would conflict" in told
    assert two.name not in told
    assert ("a.txt", two.name) in ann.owners()
    assert one.call("peers")["peers"][0]["branch"] == "main"


@system
def test_the_guard_blocks_nothing_when_it_is_off_or_in_trouble(enter, shop):
    ann, bob = enter("ann"), enter("bob")
    ann.edit("a.txt", "line 1", "ann's")

    def before(command):
        given = {"tool_name": "Bash", "tool_input": {"command": command}}
        payload = json.dumps({"session_id": "bob", "cwd": str(shop), **given})
        return bob.agent.run("hook", "claude", "before", stdin=payload)

    assert json.loads(before("git stash"))["hookSpecificOutput"]["permissionDecision"] == "deny"
    assert before("git status") == before("git stash; " + "(" * 5000 + "ls" + ")" * 5000) == ""
    os.kill(pid := bob.agent.call("status")["pid"], signal.SIGSTOP)
    try:
        assert before("git stash") == ""
    finally:
        os.kill(pid, signal.SIGCONT)
    bob.agent.run("stop")
    assert before("git stash") == ""
    bob.agent.configure("guard = false")
    assert "the guard is off" in bob.agent.refused("edits")
    assert before("git stash") == ""


@system
def test_git_never_runs_in_a_repository_that_an_agent_has_made(enter, shop, git_calls):
    ann, _ = enter("ann"), enter("bob")
    ann.folder = fill(shop / "build")
    ann.edit("a.txt", "line 1", "ann's")
    ann.shell("ls")
    assert git_calls() == []


@system
def test_a_flood_of_new_files_leaves_the_others_edits_guarded(enter):
    ann, bob = enter("ann"), enter("bob")
    ann.shell("echo x >new")
    bob.shell("echo x >>b.txt; mkdir out; cd out; touch $(seq 2500)")
    assert {("new", "ann"), ("b.txt", "bob")} <= set(ann.owners())
    assert bob.shell("rm -r out") == ""
    assert ann.owners() == [("b.txt", "bob"), ("new", "ann")]


@system
def test_tools_list_and_restore_edits_within_the_workspace_and_answer_nothing(enter, shop):
    ann, _ = enter("ann"), enter("bob")
    ann.agent.cwd = shop
    tools = Tools(ann.agent)

    def lose(name):
        ann.shell(f"echo x >>{name}")
        assert name in tools("look", action="edits")
        sh(shop, "git checkout .")
        return loss_in(ann.hook("prompt"))

    assert "hidden" in tools.refused("files", action="edits restore", id=lose(".gitignore"))
    assert "Restored a.txt" in tools("files", action="edits restore", id=lose("a.txt"))
    assert "Nothing is waiting" in tools("look", action="waiting")
    assert tools.refused("look", action="waiting answer", id="0000", text="yes")
