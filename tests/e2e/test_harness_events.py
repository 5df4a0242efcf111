"""What real harnesses report, and how they meet limits and budgets, against the scripted model."""

import json
import re
import time

import pytest

from tests.support.harness_model import CACHED, INPUT, OUTPUT, Refused, shell, tool
from tests.support.harness_rig import HARNESSES
from tests.support.processes import PATIENCE

pytestmark = pytest.mark.system

CAUSES = {"rate": "limit", "usage": "usage limit", "login": "lost login", "dead": "provider"}
# The kind of refusal whose time a harness does not pass on, or shortens.
NO_RESET = {"pi": "rate", "opencode": "usage", "opencode2": "rate", "copilot": "rate"}
REPLY = INPUT + CACHED + OUTPUT
SUBAGENTS = {
    "claude": tool("Agent", description="Help", prompt="Help out"),
    "codex": tool("multi_agent_v1.spawn_agent", message="Help out"),
    "gemini": tool("invoke_agent", agent_name="generalist", prompt="Help out"),
    "opencode": tool("task", description="Help", prompt="Help out", subagent_type="general"),
    "opencode2": tool("subagent", description="Help", prompt="Help out", agent="general"),
    "copilot": tool(
        "task", name="h", description="Help", prompt="Help out", agent_type="task", mode="sync"
    ),
    "pi": shell("true"),  # it has none
}


@pytest.fixture
def alice(rig):
    (rig.project / "README").touch()
    rig.run("git", "add", "README")
    rig.run("git", "config", "user.name", "t")
    rig.run("git", "config", "user.email", "t@t")
    rig.run("git", "commit", "-qm", "Start")
    alice = rig.agent("alice")
    alice.hash = alice.json("create")["hash"]
    return alice


def plan(rig, git=False, **subtask):
    rig.write("plan.json", {"git": git, "subtasks": [{"id": "a", "brief": "Do it", **subtask}]})
    return rig.home / "plan.json"


def tokens(usage):
    return usage["input"], usage["cached"], usage["output"]


def served(rig):
    return tuple(len(rig.model.served) * count for count in (INPUT, CACHED, OUTPUT))


def is_main(request):
    return "A task from" in request.all("other")


def subscribe(rig):
    """Claude Code has usage limits only on a subscription's login."""
    rig.env["CLAUDE_CODE_OAUTH_TOKEN"] = rig.env.pop("ANTHROPIC_AUTH_TOKEN")


def refusal(kind, harness, reset):
    if kind == "dead":
        return None
    if kind == "login":
        return Refused(401, "No", "authentication_error")
    google = "type.googleapis.com/google.rpc."
    wait = round(reset - time.time())
    details = [{"@type": google + "RetryInfo", "retryDelay": f"{wait}s"}] * (harness == "gemini")
    if kind == "rate":
        return Refused(429, "Slow", "rate_limit_error", {"retry-after": wait}, {"details": details})
    unified = {"status": "rejected", "reset": reset, "representative-claim": "five_hour"}
    headers = {f"anthropic-ratelimit-unified-{key}": value for key, value in unified.items()}
    headers |= {"x-codex-primary-used-percent": 100, "x-codex-primary-reset-at": reset}
    more = {"resets_at": reset, "details": details} | ({} if details else {"code": None})
    return Refused(429, "The usage limit has been reached", "usage_limit_reached", headers, more)


@pytest.mark.parametrize("harness", HARNESSES)
def test_a_change_request_resumes_the_session_and_every_token_is_counted(rig, alice, harness):
    def script(request):
        if not is_main(request):
            done = tool("complete_task", result={"response": "helped"})
            return done if "complete_task" in request.tools else "helped"
        if spawned := re.search('"agent_id":"(.*?)"', request.result):
            return tool("multi_agent_v1.wait_agent", targets=[spawned[1]])
        if "Try again" in request.all("other"):
            return "second"
        return (
            "first"
            if request.all("model") or request.all("tool") or request.result
            else SUBAGENTS[harness]
        )

    rig.model.script = script
    program, alice = rig.use(harness), rig.agent("alice")
    path = plan(rig, git=True, read_only=True, check="grep -q second || ! echo Try again")
    run = alice.json("orchestrate", path, "--spawn", program)
    [step] = run["subtasks"]
    assert (run["state"], step["attempts"]) == ("done", 2)
    assert harness == "pi" or not all(map(is_main, rig.model.served))
    assert tokens(run["usage"]) == tokens(step["usage"]) == served(rig)
    assert tokens(step["history"][1]["usage"]) == (INPUT, CACHED, OUTPUT)
    assert (run["usage"]["cost"] is not None) == (harness == "claude")

    *_, before, after = filter(is_main, rig.model.served)
    assert after.turns[: len(before.turns)] == before.turns
    assert all(before.body.get(k) == after.body.get(k) for k in ("system", "instructions", "tools"))
    assert "Try again" in after.said and "Do it" not in after.said
    with open(step["history"][0]["transcript"]) as transcript:
        assert "first" in str([json.loads(line) for line in transcript])


@pytest.mark.parametrize("variant", HARNESSES)
def test_a_provider_that_will_not_serve_pauses_the_run_and_costs_no_attempt(rig, alice, variant):
    """One worker meets every kind of refusal at once, each in a run of its own."""
    harness, reset = rig.use(variant), int(time.time()) + 3000
    subscribe(rig)
    rig.model.script = lambda request: refusal(
        re.search("«(.*?)»", request.all("other"))[1], harness, reset
    )
    bob = rig.agent("bob")
    bob.run("join", alice.hash)
    bob.start("work", "--harness", harness, "--allow", "alice", "--slots", len(CAUSES)).line()
    plans = {kind: {"subtasks": [{"id": "a", "brief": f"«{kind}»"}]} for kind in CAUSES}
    runs = {kind: alice.call("run.start", plan=plans[kind], staff={})["run"] for kind in CAUSES}
    deadline, paused = time.monotonic() + 2 * PATIENCE, {}
    while waiting := runs.keys() - paused.keys():
        assert time.monotonic() < deadline, waiting
        for kind in waiting:
            due = alice.call("run.due", run=runs[kind], wait=0.3)
            if due["pause"] or due["ended"]:
                paused[kind] = alice.call("run.report", run=runs[kind])
                alice.call("run.cancel", run=runs[kind])  # or it would soon try again
    for kind, run in paused.items():
        [step] = run["subtasks"]
        [first] = step["history"]
        assert (run["state"], step["attempts"], first["outcome"]) == ("paused", 0, "limited"), first
        assert CAUSES[kind] in first["reason"].partition(":")[0], first
    for kind in {"rate", "usage"} - {NO_RESET.get(variant)}:
        assert reset - 60 < paused[kind]["pause"]["until"] < reset + 900, kind


def test_codex_on_another_machine_finishes_the_edit_that_claude_code_began(rig, alice):
    subscribe(rig)
    reset = int(time.time()) + 3000

    def script(request):
        if request.model != "mock":
            return (
                refusal("usage", "claude", reset)
                if request.all("tool")
                else shell("echo half > work")
            )
        return "finished" if request.all("tool") else shell("echo rest >> work")

    rig.model.script = script
    claude = rig.agent("claude")
    claude.run("join", alice.hash)
    claude.start("work", "--harness", "claude", "--write", "--allow", "alice").line()
    rig.env["GOSSIP_HOME"] = str(rig.home / "elsewhere")
    codex = rig.agent("codex")
    codex.env["XDG_CACHE_HOME"] = str(rig.home / "elsewhere-cache")
    codex.run("join", alice.hash)
    codex.start("work", "--harness", "codex", "--write", "--allow", "alice").line()
    path = plan(rig, git=True, attempts=1, check="test -f work")
    run = alice.json("orchestrate", path, "--workers", "claude,codex")
    [step] = run["subtasks"]
    assert (step["state"], step["attempts"]) == ("done", 1)
    history = [(attempt["worker"], attempt["outcome"]) for attempt in step["history"]]
    assert history == [("claude", "limited"), ("codex", "done")]
    assert rig.run("git", "show", f"{run['branch']}:work") == "half\nrest\n"
    assert "echo half > work" in rig.model.saw(lambda request: request.model == "mock").all("other")
    assert tokens(run["usage"]) == served(rig)
    assert step["history"][1]["transcript"].startswith("transcripts/")


@pytest.mark.parametrize("harness", [name for name in HARNESSES if name != "gemini"])
def test_a_model_that_never_stops_is_paused_at_the_budget_and_goes_on_with_more(
    rig, alice, harness
):
    def script(request):
        if "You were interrupted" in request.all("other"):
            return "finished"
        return shell(f"echo {len(request.turns)} >> work; sleep 0.2")

    rig.model.script = script
    harness, alice = rig.use(harness), rig.agent("alice")
    path = plan(rig, git=True, attempts=1, check="test -s work")
    run = alice.json("orchestrate", path, "--spawn", harness, "--max-tokens", 3 * REPLY, status=3)
    assert (run["state"], run["pause"]["cause"]) == ("paused", "budget")
    assert 3 <= len(rig.model.served) <= 3 + 2
    assert sum(tokens(run["usage"])) >= 3 * REPLY
    run = alice.json("orchestrate", path, "--resume", run["run"], "--max-tokens", "1M")
    assert (run["state"], run["subtasks"][0]["attempts"]) == ("done", 1)
    assert ">> work" in json.dumps(rig.model.served[-1].body), "its session was resumed"


def test_a_real_harness_works_through_acp(rig, alice):
    rig.model.script = lambda request: (
        "made" if request.all("tool") or request.turns[-1][0] == "tool" else shell("touch made")
    )
    path = plan(rig, git=True, check="test -f made")
    login = (
        "--env",
        "GEMINI_API_KEY",
        "--env",
        "GOOGLE_GEMINI_BASE_URL",
        "--read",
        rig.home / ".gemini",
    )
    host = "--net", rig.model.url.replace("http://127.0.0.1", "localhost")
    agent = "acp:gemini --acp --skip-trust"
    run = alice.json("orchestrate", path, "--spawn", agent, *login, *host, "--wait", PATIENCE)
    assert (run["state"], run["subtasks"][0]["result"]) == ("done", "made")
    assert tokens(run["usage"]) == served(rig)
