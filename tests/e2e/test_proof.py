"""A run is done only if its last commit passed, and only a bad result costs an attempt."""

import json
import os

import pytest

from gossip.actors.verifier import branch
from tests.support.git_runs import git, orchestrate, report, repository, staffed
from tests.support.runs import Gate, by_id, plan, work

pytestmark = pytest.mark.system


def outcomes(step):
    return [attempt["outcome"] for attempt in step["history"]]


def test_a_check_that_cannot_run_stops_the_run_before_any_worker(team):
    alice = staffed(team, {"a": ""})
    path = plan(alice, {"id": "a", "brief": "touch b", "check": "pytset -q"}, git=True)
    assert "pytset was not found" in alice.refused("orchestrate", path)
    assert "the setup fails" in alice.refused("orchestrate", path, "--setup", "false")
    path = plan(alice, {"id": "a", "brief": "echo true > new.sh", "check": "sh ./new.sh"}, git=True)
    shown = alice.run("orchestrate", path, "--dry-run")
    assert "as it may until the work is done" in shown and "Headless workers: bob" in shown
    assert alice.json("orchestrate", "--list")["runs"] == []
    assert report(alice, path)["state"] == "done"


def test_an_empty_change_needs_a_verdict_and_an_empty_result_fails(team):
    alice = staffed(team, {"a": ""})
    run = orchestrate(
        alice,
        {"id": "reader", "brief": "true", "read_only": True},
        {"id": "idle", "brief": "true", "check": "true", "after": ["reader"]},
    )
    assert [(due["id"], due["doubts"]) for due in run["due"]] == [("idle", ["empty"])]
    run = report(alice, "--resume", run["run"], "--approve", "idle")
    assert [step["evidence"] for step in run["subtasks"]] == ["unchecked", "checked and judged"]


@pytest.mark.parametrize("in_git", [False, True])
def test_a_result_with_nothing_in_it_fails_and_shows_stderr(team, in_git):
    alice, bob = team("alice", "bob")
    alice.cwd = repository(alice.cwd / "project", {"a": ""})
    work(bob, "echo permission denied >&2")
    [step] = report(alice, plan(alice, {"id": "a", "brief": "x"}, git=in_git))["subtasks"]
    assert step["state"] == "failed" and "permission denied" in step["reason"]


def test_a_verdict_follows_the_check_and_lists_every_file_before_any_cut(team):
    alice = staffed(team, {"zz": "needed\n"})
    subtask = {"id": "a", "brief": "seq 99999 > big; rm zz", "check": "ls big", "criteria": "Fine"}
    run = orchestrate(alice, subtask)
    shown = alice.run("orchestrate", "--resume", run["run"], status=3)
    assert shown.index("`ls big` passed") < shown.index("| deleted zz\n| added   big")
    assert "| -needed" in shown and "more characters of big]" in shown


def test_a_worker_cannot_exempt_a_check_from_the_last_commit(team):
    alice = staffed(team, {"a.sh": "test -f a\n"})
    exempting = "rm a; touch b; echo '# GOSSIP_BASE' >> a.sh"
    run = orchestrate(
        alice,
        {"id": "a", "brief": "touch a", "check": "sh a.sh"},
        {"id": "b", "brief": exempting, "check": "test -f b", "after": ["a"], "attempts": 1},
    )
    assert run["state"] == "failed" and outcomes(by_id(run)["b"]) == ["regression"]


def test_a_script_that_names_the_subtask_runs_for_each_on_the_last_commit(team):
    alice = staffed(team, {"own.sh": 'test -f "$GOSSIP_SUBTASK"\n'})
    run = orchestrate(
        alice,
        {"id": "a", "brief": "touch a", "check": "sh own.sh"},
        {"id": "b", "brief": "mv a b", "check": "sh own.sh", "after": ["a"], "attempts": 1},
    )
    assert run["state"] == "failed" and outcomes(by_id(run)["b"]) == ["regression"]


def test_a_regression_goes_back_to_the_subtask_that_caused_it(team):
    alice = staffed(team, {"x": ""})
    mending = "if test -f b; then touch a; else touch b; rm a; fi"
    run = orchestrate(
        alice,
        {"id": "a", "brief": "touch a", "check": "test -f a && grep -q done"},
        {"id": "b", "brief": mending, "title": "Add b", "check": "test -f b", "after": ["a"]},
        {
            "id": "c",
            "brief": "touch c",
            "check": "git diff --name-only $GOSSIP_BASE | grep -x c",
            "after": ["b"],
        },
    )
    assert [outcomes(step) for step in run["subtasks"]] == [
        ["done"],
        ["regression", "done"],
        ["done"],
    ]
    assert {check["command"] for check in run["checks"]} == {
        "test -f a && grep -q done",
        "test -f b",
    }
    assert {check["tree"] for check in run["checks"]} == {
        git(alice.cwd, "rev-parse", f"{run['tip']}^{{tree}}").strip()
    }
    assert git(alice.cwd, "log", "-1", "--format=%s%n%(trailers)", run["branch"]).strip() == (
        f"Add b\nGossip-Run: {run['run']}\nGossip-Subtask: b\nGossip-Worker: bob\n"
        "Gossip-Check: test -f b"
    )
    alice.run("orchestrate", "--resume", run["run"], "--report", "../report.md")
    saved = (alice.cwd.parent / "report.md").read_text()
    assert "broke another check" in saved and saved.endswith(f"git merge {run['branch']}\n```\n")


def test_five_lines_for_one_changelog_cost_one_attempt_each(team):
    alice = staffed(team, {"NEWS": "News\n"}, slots=5)
    script = "sed -i '/^[<=>]\\{{7\\}}/d' NEWS; grep -qx {0} NEWS || echo {0} >> NEWS; touch {0}"
    run = orchestrate(
        alice, *({"id": id, "brief": script.format(id), "attempts": 1} for id in "abcde")
    )
    assert run["state"] == "done" and max(len(step["history"]) for step in run["subtasks"]) == 2
    assert sorted(git(alice.cwd, "show", f"{run['branch']}:NEWS").split()) == ["News", *"abcde"]


def test_a_failure_beside_other_checks_is_tried_again_alone(team):
    alice = staffed(team, {"x": ""})
    fails_once = "test -f a && ! mkdir $HOME/port"
    [step] = orchestrate(alice, {"id": "a", "brief": "touch a", "check": fails_once})["subtasks"]
    assert [check["status"] for check in step["history"][0]["checks"]] == [1, 0]
    assert (step["attempts"], step["flaky"]) == (1, [fails_once])


def test_a_retry_checks_the_kept_result_before_it_asks_for_another(team):
    alice = staffed(team, {"x": ""})
    first = {"id": "a", "brief": "touch a; echo >> $HOME/turns", "check": "false", "attempts": 1}
    second = {"id": "b", "brief": "touch b", "after": ["a"]}
    run = orchestrate(alice, first, second)
    assert run["counts"] == {"failed": 1, "skipped": 1}
    assert "has ended" in alice.refused("orchestrate", "--resume", run["run"], "--approve", "a")
    options = "--resume", run["run"], "--retry", "a", "--retry", "b"
    run = orchestrate(alice, first | {"check": "test -f a"}, second, options=options)
    assert run["state"] == "done" and (alice.cwd.parent / "turns").read_text() == "\n"


def test_a_run_goes_on_to_its_end_once_the_command_has_returned(team):
    alice = staffed(team, {"x": ""})
    gate = Gate(alice.cwd.parent)
    first = {"id": "a", "brief": f"{gate.command}; touch a", "check": "test -f a"}
    path = plan(alice, first, {"id": "b", "brief": "touch b", "after": ["a"]}, git=True)
    shown = alice.run("orchestrate", path, "--wait", 0, status=3)
    assert "bob has had a for" in shown and "it goes on meanwhile" in shown
    gate.release()
    assert "has ended" in alice.mail()[0]["text"]
    [run] = alice.json("orchestrate", "--list")["runs"]
    assert git(alice.cwd, "ls-tree", "--name-only", run["branch"]).split() == ["a", "b", "x"]


def test_following_gives_each_event_and_then_the_report(team):
    alice = staffed(team, {"x": ""})
    path = plan(alice, {"id": "a", "brief": "touch $GOSSIP_TURN", "check": "test -f 2"}, git=True)
    *events, run = map(
        json.loads, alice.run("orchestrate", path, "--follow", "--json").splitlines()
    )
    assert [event["outcome"] or event["event"] for event in events] == [
        *("working", "returned", "check-failed"),
        *("working", "returned", "done"),
    ]
    assert by_id(run)["a"]["files"] == ["1", "2"]


def test_checks_that_no_command_named_are_handed_back_to_the_last(team):
    alice = staffed(team, {"x": ""})
    subtasks = [
        {"id": "a", "brief": "touch a", "check": "test -f a"},
        {"id": "b", "brief": "rm a", "after": ["a"]},
    ]
    id = alice.call(
        "run.start", plan={"subtasks": subtasks}, staff={}, git=branch.begin(alice.cwd)
    )["run"]
    [due] = report(alice, "--resume", id)["due"]
    assert os.system(due["command"]) == 0
    [due] = report(alice, "--resume", id, "--approve", "a")["due"]
    assert due["id"] == f"gossip/{id}" and os.system(due["command"]) != 0
    run = report(alice, "--resume", id, "--revise", due["id"], "It fails.")
    assert (run["state"], run["reason"]) == ("failed", "It fails.")


def test_checks_run_side_by_side_and_each_commit_is_one_that_was_checked(team):
    alice = staffed(team, {"x": ""})
    # Until all four have begun, none of these ends.
    check = (
        "test -f $GOSSIP_SUBTASK && touch $HOME/in/$GOSSIP_SUBTASK && "
        "until test $(ls $HOME/in | wc -l) = 4; do sleep 0.05; done"
    )
    (alice.cwd.parent / "in").mkdir()
    run = orchestrate(alice, *({"id": id, "brief": f"touch {id}", "check": check} for id in "abcd"))
    for step in run["subtasks"]:
        [checked] = step["history"][0]["checks"]
        assert git(alice.cwd, "rev-parse", f"{step['commit']}^{{tree}}").strip() == checked["tree"]
