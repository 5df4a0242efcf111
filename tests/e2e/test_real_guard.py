"""The guard and permission prompts, in the real programs."""

import json
import re
import time

import pytest

from gossip.cli.harnesses.install import setup
from tests.e2e.test_real_harnesses import READY
from tests.support.checkouts import Session, fill
from tests.support.harness_model import shell, tool
from tests.support.harness_rig import HEADLESS
from tests.support.processes import PATIENCE

pytestmark = [
    pytest.mark.system,
    pytest.mark.timeout(300),
    pytest.mark.usefixtures("outside_a_harness"),
]

UNASKED = {
    "claude": ["--allowedTools", "Bash,Write,Read"],
    "codex": ["-s", "danger-full-access"],
    "gemini": ["--yolo"],
    "copilot": ["--allow-all-tools", "--allow-all-paths"],
}
PROMPTS = {"claude": "Do you want", "codex": "Would you like", "gemini": "Allow execution"}
PROMPTS |= {"opencode": "Permission required", "pi": "May I", "copilot": "Do you want"}
PI_ASKS = """export default (pi) => pi.on("tool_call", async (_, context) =>
  (await context.ui.confirm("May I", "sleep")) ? undefined : { block: true, reason: "no" });"""


def overwrite(harness, path):
    if harness == "codex":
        patch = f"*** Begin Patch\n*** Add File: {path.name}\n+mine\n*** End Patch"
        return shell(f"apply_patch <<'E'\n{patch}\nE")
    if harness == "copilot":
        return tool("create", path=str(path), file_text="mine\n")
    name, key = {
        "claude": ("Write", "file_path"),
        "gemini": ("write_file", "file_path"),
        "pi": ("write", "path"),
        "opencode": ("write", "filePath"),
        "opencode2": ("write", "path"),
    }[harness]
    return tool(name, content="mine\n", **{key: str(path)})


def run_as_bob(rig, harness):
    program, *words = HEADLESS[rig.use(harness)]
    at = int(harness == "codex")
    words[at:at] = UNASKED.get(harness, [])
    rig.run("env", "GOSSIP_AS=bob", program, *words, stdin="go")


@pytest.fixture
def ann(rig):
    ann = rig.agent("ann")
    fill(rig.project)
    rig.write(".gitconfig", "[user]\nname = t\nemail = t\n")
    ann.run("plug")
    ann.run("join")
    return ann


@pytest.mark.parametrize("harness", READY)
def test_a_second_agent_cannot_trample_the_first(rig, ann, harness):
    first, path = Session(ann, rig.project), rig.project / "a.txt"
    first.edit("a.txt", "line 1", "ann's")
    rig.agent("bob").run("join")
    rig.write("wipe", "git checkout -q .; exit 1")
    refused = [*map(shell, ("git stash", "git reset --hard", "git add -A && git commit -m all"))]
    refused += [overwrite(harness, path)]
    ordinary = [shell("echo x >>b.txt"), shell("git commit -qm mine b.txt"), shell("sh ../wipe")]
    if harness == "claude":  # it writes to no file that it has not read
        refused.insert(0, tool("Read", file_path=str(path)))
    calls, heard = iter([*refused, *ordinary]), []

    def script(request):
        heard.append(request.said + request.result)
        return next(calls, "All done")

    rig.model.script = script
    run_as_bob(rig, harness)
    refusals = ["Refused" in words and "ann's edits to a.txt" in words for words in heard]
    assert refusals[-7:] == [True] * 4 + [False] * 3, heard[1:]
    assert "removed ann's uncommitted edits" in heard[-1]
    assert rig.run("git", "log", "--format=%s").split() == ["mine", "first"]

    assert "ann's" not in path.read_text()
    ann.run("edits", "restore", re.search(r"restore (\w+)", first.hook("prompt"))[1])
    assert "ann's" in path.read_text()


@pytest.mark.parametrize("harness", ["claude", "codex", "pi"])
def test_a_model_cannot_call_a_hook_and_tools_run_once_gossip_is_gone(rig, ann, harness):
    launcher = rig.home / "launcher"  # so that gossip can be taken away under the harness
    launcher.write_text(f'#!/bin/sh\necho $$ >>~/pids; exec {setup.command()[0]} "$@"\n')
    launcher.chmod(0o755)
    for name in ".claude.json", ".codex/config.toml", ".pi/agent/extensions/gossip.js":
        rig.write(name, (rig.home / name).read_text().replace(setup.command()[0], str(launcher)))
    remove = f"rm {launcher}; kill -9 $(cat ~/pids); echo removed"
    forged = tool("mcp__gossip__hook" if harness == "claude" else "hook", moment="tool")
    calls = iter([shell("echo first"), forged, shell(remove), shell("echo still $((6 * 7))")])
    rig.model.script = lambda _: next(calls, "All done")
    run_as_bob(rig, harness)
    *_, refused, removed, last = (request.result for request in rig.model.requests)
    assert re.search("No such tool|unsupported call|not found", refused), refused
    assert "removed" in removed and "still 42" in last


@pytest.mark.parametrize("harness", READY)
def test_a_prompt_is_listed_from_when_it_shows_until_it_is_answered(rig, ann, harness):
    command, args = "touch asked; sleep 1000", []
    call = shell(command)
    if harness == "claude":
        args = ["--permission-mode", "default"]
    elif harness == "codex":
        asking = {"sandbox_permissions": "require_escalated", "justification": "It is outside"}
        call = tool("exec_command", cmd=command, yield_time_ms=30_000, **asking)
    elif harness == "pi":
        rig.write(".pi/agent/extensions/asks.js", PI_ASKS)
    elif harness == "opencode":
        rig.env["OPENCODE_PERMISSION"] = json.dumps({"bash": "ask"})
    elif harness == "opencode2":
        rig.env["OPENCODE_CONFIG_CONTENT"] = json.dumps({"permission": {"bash": "ask"}})
        harness = rig.use(harness)
    rig.model.script = lambda request: call if "try it" in request.said else "All done"

    def until_listed(count):
        deadline = time.monotonic() + PATIENCE
        while len(items := ann.call("waiting")["items"]) != count:
            assert time.monotonic() < deadline, (items, terminal.screen())
            time.sleep(0.05)
        return items

    terminal = rig.terminal(harness, *args)
    if harness == "codex":
        terminal.shows("Trust all")
        terminal.insist(["2", "Enter"], lambda screen: "Trust all" not in screen)
    terminal.shows(READY[harness], "for shortcuts")
    for key in ("Escape", "Enter"):  # after the yes, the command outlasts the test
        terminal.type(f"try it and {key}")
        terminal.shows(PROMPTS[harness])
        [item] = until_listed(1)
        assert (item["kind"], item["who"]) == ("permission", f"{harness}-shop")
        assert harness == "pi" or "sleep 1000" in item["text"]
        time.sleep(2)  # nothing but the answer may take it off the list
        assert until_listed(1) == [item]
        terminal.insist([key], lambda screen: PROMPTS[harness] not in screen)
        until_listed(0)
