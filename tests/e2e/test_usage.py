"""Budgets, prices, caps and rests, with commands and stand-ins for harnesses."""

import json
from pathlib import Path

import pytest

from tests.support import fake_harness
from tests.support.fake_harness import TOKENS
from tests.support.processes import PATIENCE

pytestmark = pytest.mark.system

_MODEL = r"""case $(cat) in
*'Plan the goal'*) echo '{"subtasks": [{"id": "a", "brief": "Do it"}]}' ;;
*'Judge a worker'*) echo '{"approve": true}' ;;
*Hang*) sleep 60 ;;
*) echo done ;;
esac"""


@pytest.fixture
def alice(agents):
    alice = agents("alice")
    (programs := agents.folder / "bin").mkdir()
    for harness in ("claude", "codex"):
        fake_harness.install(programs, harness, _MODEL)
    alice.env["PATH"] = f"{programs}:{alice.env['PATH']}"
    alice.configure("")

    def worker(name, *options):
        agent = agents(name, beside=alice)
        agent.env["PATH"] = alice.env["PATH"]
        agent.run("join", hash)
        running = agent.start("work", "--allow", "alice", *options)
        running.line()
        return running

    hash, alice.worker = alice.json("create")["hash"], worker
    return alice


def run(alice, count, *options, status=0, **keys):
    subtasks = [{"id": str(number), "brief": "Do it", **keys} for number in range(count)]
    plan = json.dumps({"subtasks": subtasks})
    if status == 1:
        return alice.refused("orchestrate", "-", *options, stdin=plan)
    return alice.json("orchestrate", "-", *options, stdin=plan, status=status)


def test_limited_and_broken_workers_do_not_use_up_the_attempts(alice):
    for name, command in {"a": "exit 75", "b": "exit 1", "c": "exit 1"}.items():
        alice.worker(name, "--exec", command)
    alice.worker("sound", "--exec", "sleep 0.3; echo done")
    done = run(alice, 8)
    assert {step["worker"] for step in done["subtasks"]} == {"sound"}
    assert sum(step["attempts"] for step in done["subtasks"]) <= 8 + 2
    assert [done["usage"][key] for key in ("input", "cached", "output", "cost")] == [None] * 4


def test_a_run_with_nobody_left_is_paused_and_goes_on_with_no_command_waiting(alice):
    worker = alice.worker("bob", "--exec", "test -e ready && echo done || exit 75")
    id = run(alice, 1, "--wait", 0, status=3, attempts=1)["run"]
    assert worker.line().endswith("(temporary failure)\n")
    while not (paused := alice.call("run.due", run=id, wait=0.1))["pause"]:
        assert not paused["ended"]
    assert paused["state"] == "paused" and paused["pause"]["until"]
    (alice.cwd / "ready").touch()
    assert "has ended" in alice.mail()[0]["text"]
    assert alice.json("orchestrate", "--resume", id)["subtasks"][0]["attempts"] == 1


def test_a_cost_needs_a_price_which_the_configuration_may_give(alice):
    alice.worker("bob", "--exec", "cat")
    assert "bob reports no usage" in run(alice, 1, "--max-cost", 1, status=1)
    alice.worker("carol", "--harness", "codex")
    for named in (("--spawn", "codex"), ("--workers", "carol")):
        assert 'prices."codex"' in run(alice, 1, *named, "--max-cost", 1, status=1)
    assert not alice.json("orchestrate", "--list")["runs"]
    alice.configure("prices.codex = {input = 1, output = 50000}")
    paused = run(alice, 3, "--workers", "carol", "--max-cost", "0.75", status=3)
    assert (paused["state"], paused["counts"]["done"], paused["usage"]["cost"]) == ("paused", 2, 1)
    assert "spent $1.00 of its $0.75" in alice.run(
        "orchestrate", "--resume", paused["run"], status=3
    )
    assert "20 tokens, $1.00" in alice.run("top")
    report = alice.run("orchestrate", "--resume", paused["run"], "--max-cost", 2)
    assert "Usage: 30 tokens (0 input, 0 cached, 30 output), $1.50, of a budget of $2.00." in report


def test_the_planner_spends_the_same_budget(alice):
    goal = "--goal", "Tidy up", "--planner", "claude", "--spawn", "claude"
    paused = alice.json("orchestrate", *goal, "--max-tokens", 2 * TOKENS, status=3)
    assert {item["kind"] for item in alice.call("waiting")["items"]} == {"verdict", "paused"}
    assert (paused["state"], paused["pause"]["cause"]) == ("paused", "budget")
    more = "--planner", "claude", "--max-tokens", 3 * TOKENS
    done = alice.json("orchestrate", "--resume", paused["run"], *more)
    spent = {each["worker"][:7]: each["usage"]["output"] for each in done["usage_by_worker"]}
    assert spent == {"planner": 2 * TOKENS, "claude-": TOKENS}
    assert (done["state"], done["usage"]["cost"]) == ("done", 0.03)


def test_verdicts_that_fall_due_together_do_not_each_spend_what_is_left(alice):
    alice.worker("bob", "--exec", "echo done", "--slots", 4)
    paused = run(alice, 4, "--planner", "claude", "--max-tokens", TOKENS, status=3, criteria="Fine")
    assert (paused["state"], paused["usage"]["output"]) == ("paused", TOKENS)
    assert paused["counts"]["done"] == 1


def test_a_planner_that_is_limited_before_there_is_a_plan_is_waited_for(alice):
    def limit(words):
        (mark := alice.cwd / "limit").write_text(words)
        once = f"! cat {mark} >&2 || {{ rm {mark}; exit 1; }}"
        fake_harness.install(programs, "claude", _MODEL)
        start, rest = (programs / "claude").read_text().split("\n", 1)
        (programs / "claude").write_text(f'{start}\n[ "$1" = --version ] || {once}\n{rest}')

    programs = Path(alice.env["PATH"].partition(":")[0])
    goal = "--goal", "Tidy up", "--planner", "claude", "--spawn", "codex", "--unconfined"
    limit("usage limit; try again in 2h")
    assert "choose another --planner" in alice.refused("orchestrate", *goal, "--wait", 60)
    limit("not logged in")
    assert "lost login" in alice.refused("orchestrate", *goal)
    limit("usage limit; try again in 2s")
    assert alice.json("orchestrate", *goal)["state"] == "done"


def test_a_daily_cap_outlasts_a_restart_of_its_worker(alice):
    options = "--harness", "codex", "--daily-tokens", TOKENS
    worker = alice.worker("bob", *options)
    assert alice.json("task", "send", "bob", "Go", "--wait", PATIENCE)["usage"]["output"] == TOKENS
    worker.end()
    worker = alice.worker("bob", *options)
    id = run(alice, 1, "--wait", 0, status=3)["run"]
    assert worker.line().endswith("(daily cap)\n")
    assert "daily cap" in alice.run("orchestrate", "--resume", id, "--wait", 0.5, status=3)
    assert "reports no tokens" in alice.refused("work", "--exec", "cat", "--daily-tokens", 5)


def test_a_runs_own_price_does_not_lift_a_daily_cap(alice):
    worker = alice.worker("bob", "--harness", "claude", "--daily-cost", "0.01", "--slots", 3)
    alice.configure("prices.claude = {input = 0, output = 0}")
    id = run(alice, 3, "--wait", 0, status=3)["run"]
    assert worker.line() and worker.line().endswith("(daily cap)\n")
    assert alice.call("run.report", run=id)["usage"]["cost"] == 0.01


def test_a_timeout_applies_to_a_spawned_worker(alice):
    plan = json.dumps({"subtasks": [{"id": "a", "brief": "Hang", "attempts": 1}]})
    alice.refused("orchestrate", "-", "--spawn", "codex", "--timeout", 1, stdin=plan)
    [failed] = alice.json("orchestrate", "--list")["runs"]
    assert "timed out" in alice.call("run.report", run=failed["run"])["subtasks"][0]["reason"]


def test_an_unknown_major_version_is_refused_by_name(alice):
    (alice.cwd / "bin/claude").write_text("#!/bin/sh\necho '9.1.0 (Claude Code)'")
    assert "claude 9.1.0 is not supported" in alice.refused("work", "--harness", "claude")
    (alice.cwd / "package.json").write_text('{"version": "7.0.0", "bin": {"gemini": "./g.js"}}')
    (alice.cwd / "g.js").touch(0o755)
    (alice.cwd / "bin/gemini").symlink_to("../g.js")
    assert "gemini 7.0.0 is not supported" in alice.refused("work", "--harness", "gemini")


def test_a_workers_last_action_is_shown_with_its_age(alice):
    alice.worker("bob", "--exec", "echo compiling >&2; sleep 60")
    id = run(alice, 1, "--wait", 0, status=3)["run"]
    while [each["action"] for each in alice.call("run.due", run=id, wait=0.1)["working"]] != [
        "compiling"
    ]:
        pass
    assert "s ago:\n| compiling" in alice.run("orchestrate", "--resume", id, "--wait", 0, status=3)
    assert "ago: compiling" in alice.run("top")
