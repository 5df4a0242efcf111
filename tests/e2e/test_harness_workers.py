"""Real harnesses as workers, planners and orchestrators, against the scripted model."""

import json
import re
import shlex
from pathlib import Path

import pytest

from tests.e2e.test_real_harnesses import catalogue
from tests.support.harness_model import SHELLS, shell, tool
from tests.support.harness_rig import HARNESSES
from tests.support.processes import GOSSIP, PATIENCE

pytestmark = pytest.mark.system


@pytest.fixture
def shop(rig):
    """A rig whose project has a commit."""
    git = ("git", "-c", "user.name=t", "-c", "user.email=t@t")
    rig.run(*git, "commit", "-qm", "Start", "--allow-empty")
    return rig


def do_the_brief(request):
    """A worker's model: it runs the command that its brief has in «», if it has a shell."""
    [command] = re.findall("«(.*?)»", request.all("other"))[:1]
    if (
        request.all("tool")
        or request.turns[-1][0] == "tool"
        or not SHELLS.keys() & set(request.tools)
    ):
        return f"finished on {request.model}"
    return shell(command)


def is_worker(request):
    return "A task from" in request.all("other")


def has_no_crew(agent):
    """Waits until every temporary worker has left."""
    while agent.json("peers")["peers"]:
        agent.run("inbox", "--follow", "--limit", 1, "--wait", PATIENCE)
    return True


@pytest.mark.parametrize("harness", HARNESSES)
def test_a_harness_that_may_write_does_so_with_none_of_gossips_tools(shop, harness):
    harness = shop.use(harness)
    alice, bob = shop.agent("alice"), shop.agent("bob")
    bob.run("join", alice.json("create")["hash"])
    shop.run("gossip", "plug", "--agent", harness)
    shop.model.script = do_the_brief
    bob.start("work", "--harness", harness, "--allow", "alice", "--write").line()
    task = alice.json("task", "send", "bob", "«touch made»", "--wait", PATIENCE)
    assert re.fullmatch(r"finished on \S+", task["result"] or ""), task
    assert (shop.project / "made").exists()
    last = shop.model.requests[-1]
    assert "gossip" not in str(last.tools) + catalogue(last)


def test_claude_code_orchestrates_codex_and_gemini_that_edit_files(shop):
    shop.run("gossip", "plug")
    subtasks = [
        {"id": id, "brief": f"«echo {id} > {id}.txt»", "check": f"grep -q {id} {id}.txt"}
        for id in ("left", "right")
    ]
    shop.write("plan.json", {"git": True, "subtasks": subtasks})
    command = f"gossip orchestrate {shop.home}/plan.json --spawn codex --spawn gemini --wait 100"

    def script(request):
        if is_worker(request):
            return do_the_brief(request)
        if "--spawn" not in request.all("other"):
            return "the skill was not loaded"
        return request.result or shell(f"gossip join && {command}")

    shop.model.script = script
    claude = ("claude", "-p", "--allowedTools", "Bash(gossip:*)")
    said = shop.run(*claude, stdin="/gossip-orchestrate Write two files")
    assert (
        "is done: 2 subtasks" in said
        and "finished on mock" in said
        and "finished on gemini" in said
    )
    [branch] = re.findall(r"branch (\S+) at ", said)
    assert shop.run("git", "show", f"{branch}:left.txt", f"{branch}:right.txt") == "left\nright\n"
    assert shop.run("git", "status", "--short") == ""
    shop.run("sh", "-c", "while pgrep -f 'wor[k] --json'; do sleep 0.1; done")


def test_sandboxed_codex_orchestrates_through_mcp(shop):
    shop.agent("alice").configure('spawn = ["pi"]')
    shop.run("gossip", "plug")
    plan = {"subtasks": [{"id": "a", "brief": "«true»", "check": "grep -q finished && touch ran"}]}
    results = []

    def script(request):
        if is_worker(request):
            return do_the_brief(request)
        if "gossip" not in str(request.tools):
            return shell("sleep 1; echo starting")  # the MCP server is not up yet
        if request.turns[-1][0] == "tool" and "starting" not in request.result:
            results.append(request.result)
        match len(results):
            case 0:
                return shell(shlex.join([*GOSSIP, "join"]))
            case 1:
                return tool("join")
            case 2:
                return tool("orchestrate", plan=plan, spawn=["gemini"])
            case 3:
                return tool("orchestrate", plan=plan, spawn=["pi"])
            case 4 if "approve on exit 0" in results[3]:
                results.append((shop.project / "ran").exists())
                return shell(re.search("approve on exit 0: (.*)", results[3])[1])
            case 6:
                run = re.search(r"run (\w+) is not finished", results[3])[1]
                return tool("orchestrate", options={"resume": run, "approve": ["a"]})
        return "over"

    shop.model.script = script
    approve = 'mcp_servers.gossip.default_tools_approval_mode="approve"'
    shop.run("codex", "exec", "--sandbox", "workspace-write", "-c", approve, "-", stdin="Go")
    assert "in a sandbox" in results[0]
    assert "config.toml" in results[2]
    assert "awaits a check" in results[3]
    assert results[4] is False and (shop.project / "ran").exists()
    assert "is done: 1 subtask" in results[6]


def test_a_goal_needs_nobody_at_the_keyboard(shop):
    alice = shop.agent("alice")
    alice.run("create")
    plan = {"subtasks": [{"id": "a", "brief": "«true»", "criteria": "x", "check": "touch ran"}]}

    def script(request):
        prompt = request.all("other")
        if "Plan the goal" in prompt:
            return f"```json\n{json.dumps(plan)}\n```" if "could not be used" in prompt else "Hmm."
        if "Judge a worker" in prompt:
            return json.dumps({"approve": "revised" in prompt, "feedback": "Say more"})
        return "revised" if "Say more" in prompt else "draft"

    shop.model.script = script
    goal = ("orchestrate", "--goal", "Tidy up", "--planner", "pi", "--spawn", "claude:small")
    run = alice.json(*goal)
    [step], [saved] = run["subtasks"], json.loads(Path(run["plan"]).read_text())["subtasks"]
    assert saved == {"id": "a", "brief": "«true»", "criteria": "x"}
    assert (step["state"], step["attempts"], step["result"]) == ("done", 2, "revised")
    assert shop.model.saw(lambda request: request.model == "small")
    assert not (shop.project / "ran").exists()
    assert has_no_crew(alice)
    assert alice.json(*goal, "--allow-checks")["subtasks"][0]["evidence"] == "checked and judged"
    assert (shop.project / "ran").exists()


def test_one_command_takes_a_fresh_repository_to_a_branch(shop):
    plan = '```json\n{"subtasks": [{"id": "a", "brief": "«touch made»"},]}\n```'

    def script(request):
        prompt = request.all("other")
        if "Plan the goal" in prompt:
            return plan
        return '{"approve": true}' if "Judge a worker" in prompt else do_the_brief(request)

    shop.model.script = script
    command = "gossip orchestrate --goal 'Make it' --git --check 'test -e made' 2>&1"
    said = shop.run("sh", "-c", command)
    assert "The planner is claude" in said and "The workers are codex, gemini, pi" in said
    shop.run("sh", "-c", re.search(r"git merge gossip/\w+", said)[0])
    assert (shop.project / "made").exists()
