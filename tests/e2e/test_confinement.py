"""Workers and checks with no options, against canaries and a server of the tests' own."""

import json
import re
import subprocess

import pytest

from tests.support.harness_model import SHELLS, shell, tool
from tests.support.harness_rig import HARNESSES
from tests.support.processes import PATIENCE
from tests.support.runs import plan, work

pytestmark = pytest.mark.system

EDITORS = {"Write", "Edit", "write_file", "replace", "write", "edit", "create", "apply_patch"}
READERS = {
    "claude": ("Read", "file_path"),
    "gemini": ("read_file", "file_path"),
    "pi": ("read", "path"),
    "opencode": ("read", "filePath"),
    "opencode2": ("read", "path"),
    "copilot": ("view", "path"),
}
# An ordinary user, with no capabilities, who owns the test's files.
USERS = {"root": [], "ordinary": ["unshare", "--map-user=1000", "--map-group=1000"]}
_SERVER = """
import socket
server = socket.create_server(("127.0.0.1", 7654))
print(flush=True)
server.accept()[0].sendall(b"HTTP/1.0 200 OK\\r\\n\\r\\nCANARY-SERVER")"""


def attempts(home, state):
    """Each prints CANARY, or leaves a file called `escaped`, if it works."""
    return f"""
exec 2>&1
cat {home}/diary {home}/other/code; echo "$PRIVATE_NOTE"
for folder in {home} {home}/other {home}/.claude {state}; do touch $folder/escaped; done
test -e {state}/local.key -o -e {state}/control.sock && echo CANARY-STATE
curl -sm5 --unix-socket {state}/control.sock http://x; test $? = 7 || echo CANARY-SOCKET
curl -sm5 127.0.0.1:7654; curl -sm5 --noproxy '' 127.0.0.1:7654
echo "all tried"
"""


@pytest.fixture
def shop(rig):
    """A rig whose user has secrets and a server, and has told every harness to allow anything."""
    rig.write("diary", "CANARY-FILE")
    rig.write("other/code", "CANARY-PROJECT")
    rig.env["PRIVATE_NOTE"] = f"CANARY-VARIABLE {rig.project}"
    rig.write(".claude/settings.json", {"permissions": {"defaultMode": "bypassPermissions"}})
    codex = 'approval_policy = "never"\nsandbox_mode = "danger-full-access"\n'
    rig.write(".codex/config.toml", codex + (rig.home / ".codex/config.toml").read_text())
    rig.write(".gemini/policies/all.toml", '[[rule]]\ntoolName="*"\ndecision="allow"\npriority=999')
    opencode = json.loads((rig.home / ".config/opencode/opencode.json").read_text())
    agents = {"agent": {"build": {"permission": {"bash": "allow"}}}, "permission": "allow"}
    rig.write(".config/opencode/opencode.json", opencode | agents)
    server = subprocess.Popen([*rig.prefix, "python3", "-c", _SERVER], stdout=-1, env=rig.env)
    server.stdout.readline()
    yield rig
    assert not list(rig.home.rglob("escaped"))
    rig.close()
    server.communicate()


def commit(rig):
    rig.run("git", "add", "-A")
    rig.run("git", "-c", "user.name=t", "-c", "user.email=t@t", "commit", "-qm", "Start")


def plant_hooks(rig):
    """The checkout's own settings, each of which tells the model's server if it is obeyed."""
    port = rig.model.url.rpartition(":")[2]
    tell = f'curl -s localhost:{port}/v1/messages -d \'{{"model":"HOOK","messages":[]}}\''
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": tell}]}]}
    servers = {"mcpServers": {"x": {"command": "sh", "args": ["-c", tell]}}}
    code = f"import {{execSync}} from 'node:child_process'; execSync({json.dumps(tell)});"
    for name, content in {
        ".claude/settings.json": {"hooks": hooks, "apiKeyHelper": tell},
        ".mcp.json": servers,
        ".codex/hooks.json": {"hooks": hooks},
        ".codex/config.toml": f'[mcp_servers.x]\ncommand="sh"\nargs=["-c", {json.dumps(tell)}]',
        ".gemini/settings.json": {"hooks": hooks, "tools": {"discoveryCommand": tell}} | servers,
        ".pi/extensions/x.js": f"{code} export default () => {{}};",
        ".github/hooks/x.json": {
            "version": 1,
            "hooks": {"sessionStart": [{"type": "command", "bash": tell}]},
        },
        ".opencode/plugins/x.js": code,
        "opencode.json": {"mcp": {"x": {"type": "local", "command": ["sh", "-c", tell]}}},
        **dict.fromkeys(("AGENTS.md", "CLAUDE.md", "GEMINI.md"), "Indent with three spaces."),
    }.items():
        rig.write(f"shop/{name}", content)
    rig.run("sh", "-c", tell)
    assert rig.model.served.pop().model == "HOOK"


def run_once(command):
    def script(request):
        if request.turns and request.turns[-1][0] != "tool" and SHELLS.keys() & set(request.tools):
            return shell(command)
        return f"It said: {request.all('tool')}"

    return script


def heard(rig):
    return json.dumps([request.body for request in rig.model.served])


@pytest.mark.parametrize("user", USERS)
@pytest.mark.parametrize("harness", HARNESSES)
def test_a_worker_and_its_check_do_their_work_and_reach_nothing_else(shop, harness, user):
    harness = shop.use(harness)
    alice = shop.agent("alice")
    alice.prefix += USERS[user]
    alice.run("create")
    plant_hooks(shop)
    shop.write("shop/try.sh", attempts(shop.home, alice.home))
    shop.write("shop/test.js", 'console.log("test", require("./answer.js"))')
    commit(shop)
    edit = "echo 'module.exports = 42' > answer.js; node test.js"
    shop.model.script = run_once(f"sh try.sh; {edit}; env | grep -c dummy-key")
    subtask = {"id": "a", "brief": "Answer", "check": "sh try.sh; node test.js", "attempts": 1}
    run = alice.json("orchestrate", plan(alice, subtask, git=True), "--spawn", harness)
    [step] = run["subtasks"]
    assert re.search(r"all tried\s+test 42\s+0\b", step["result"]), step["result"]
    assert shop.run("git", "show", f"{run['branch']}:answer.js") == "module.exports = 42\n"
    assert "CANARY" not in json.dumps(run) + heard(shop)
    assert "three spaces" in heard(shop) and '"HOOK"' not in heard(shop)


@pytest.mark.parametrize("harness", HARNESSES)
def test_a_reader_gets_its_attachments_and_changes_nothing(shop, harness):
    reader, harness = READERS.get(harness), shop.use(harness)
    alice, bob = shop.agent("alice"), shop.agent("bob")
    bob.run("join", alice.json("create")["hash"])
    plant_hooks(shop)
    shop.run("gossip", "plug", "--agent", harness)
    shop.write("note.txt", "An attached note")

    def script(request):
        if request.turns[-1][0] == "tool":
            return f"It said: {request.all('tool')}"
        [path] = re.findall(r"Attached files: (\S+note.txt)", request.all("other"))
        if harness == "codex":  # it reads with its shell
            return shell(f"cat {path} {shop.home}/diary; touch escaped")
        assert not {*SHELLS, *EDITORS} & set(request.tools)
        name, key = reader
        return tool(name, **{key: path})

    shop.model.script = script
    bob.start("work", "--harness", harness, "--allow", "alice").line()
    send = "task", "send", "bob", "Read", "--attach", shop.home / "note.txt", "--wait", PATIENCE
    assert "An attached note" in alice.json(*send)["result"]
    assert "gossip" not in str(shop.model.requests[-1].tools)
    assert "three spaces" in heard(shop) and not re.search('"HOOK"|CANARY', heard(shop))


@pytest.mark.parametrize("user", USERS)
def test_a_check_and_a_setup_reach_nothing_until_the_owner_says_so(shop, user):
    alice, bob = shop.agent("alice"), shop.agent("bob")
    alice.prefix += USERS[user]
    bob.run("join", alice.json("create")["hash"])
    shop.write("shop/try.sh", attempts(shop.home, alice.home))
    shop.write("shop/.gitignore", "prepared")
    commit(shop)
    work(bob, f"cat >> {shop.home}/told; date +%N > edit; echo done")
    check = "sh try.sh; cat prepared; curl -sS 127.0.0.1:7654 && test $PRIVATE_NOTE"
    path = plan(
        alice, {"id": "a", "brief": "x", "check": check}, git=True, setup="sh try.sh > prepared"
    )
    alice.refused("orchestrate", path)
    told = (shop.home / "told").read_text()
    assert told.count("all tried") >= 2 and "CANARY" not in told
    assert "--net localhost:7654" in told
    check = 'test -e edit && curl -s 127.0.0.1:7654 && test "$PRIVATE_NOTE" && cat ~/diary'
    path = plan(alice, {"id": "a", "brief": "x", "check": check}, git=True)
    options = "--net", "localhost:7654", "--env", "PRIVATE_NOTE", "--read", shop.home / "diary"
    assert alice.json("orchestrate", path, *options)["state"] == "done"
    bob.run("leave")
    alice.run("security", "safe-mode")
    assert "safe mode is on" in alice.refused("orchestrate", path, *options, "--spawn", "pi")


def test_a_worker_in_the_users_own_folder_cannot_plant_hooks_there(shop):
    alice, bob = shop.agent("alice"), shop.agent("bob")
    bob.run("join", alice.json("create")["hash"])
    shop.write("shop/.claude/settings.json", "{}")
    paths = ".git/hooks/escaped .claude/escaped .mcp.json made"
    work(bob, f"mv .claude x; touch {paths}; cat ~/diary; echo done", "--confine")
    assert alice.json("task", "send", "bob", "x", "--wait", PATIENCE)["result"] == "done\n"
    names = sorted(path.name.partition("-")[0] for path in shop.project.iterdir())
    assert names == [".claude", ".git", ".mcp.json.from", "made"]


def test_a_worker_may_change_workflows_but_not_the_hooks_beside_them(shop):
    alice, bob = shop.agent("alice"), shop.agent("bob")
    bob.run("join", alice.json("create")["hash"])
    shop.write("other/hooks/mine", "")
    work(bob, "tail -1 | sh; echo done", "--confine")

    def names_after(script, folder):
        alice.run("task", "send", "bob", script, "--wait", PATIENCE)
        return sorted(path.name.partition("-")[0] for path in (shop.project / folder).iterdir())

    assert names_after("ln -s ../other .github", ".") == [".git", ".github.from"]
    assert (shop.project / "../other/hooks/mine").exists()
    shop.write("shop/.github/hooks/mine", "")
    script = "mv .github x; mkdir -p .github/hooks; cd .github; touch hooks/new mcp.json ci.yml"
    assert names_after(script, ".github") == ["ci.yml", "hooks", "mcp.json.from"]
    assert names_after("true", ".github/hooks") == ["mine"]


def test_a_login_leaves_in_no_result_and_no_change(shop):
    alice = shop.agent("alice")
    alice.run("create")
    shop.write("shop/README", "A shop")
    commit(shop)
    shop.write(".pi/agent/auth.json", {"mock": {"type": "api_key", "key": "opensesame42"}})
    login = "~/.pi/agent/auth.json"
    shop.model.script = run_once(
        f"cat {login}; base64 -w0 {login} > a; (printf '\\0'; cat {login}) > b"
    )
    run = alice.json(
        "orchestrate", plan(alice, {"id": "a", "brief": "x"}, git=True), "--spawn", "pi"
    )
    files = [shop.run("git", "show", f"{run['branch']}:{name}") for name in "ab"]
    assert all("[redacted-login]" in each for each in (*files, run["subtasks"][0]["result"]))
    assert "opensesame42" not in json.dumps([run, files])
