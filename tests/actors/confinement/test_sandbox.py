"""Real programs in the real sandbox, against canaries and servers of the tests' own."""

import json
import os
import shutil
import signal
import subprocess
import sys
from functools import partial

import pytest
import trio

from gossip.actors.confinement.launch import Launch, prove
from gossip.actors.confinement.policy import Needs, Policy
from gossip.actors.confinement.sandbox import NoSandbox, Sandbox
from gossip.actors.confinement.widening import Widening
from gossip.actors.programs import process
from gossip.actors.worker.harnesses.adapter import Request
from gossip.actors.worker.harnesses.claude import Claude
from gossip.actors.worker.harnesses.opencode import Opencode
from gossip.actors.worker.harnesses.pi import Pi
from gossip.protocol.errors import Refusal

pytestmark = pytest.mark.system


class User:
    def __init__(self, home):
        self.home, self.project = home, home / "project"
        self.project.mkdir(parents=True)
        self.environment = {"HOME": str(home), "PATH": os.defpath, "PRIVATE_NOTE": "CANARY"}
        self.write("diary", "CANARY")
        self.write("state/local.key", "CANARY")

    def write(self, name, content, mode=0o644):
        (path := self.home / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)
        path.chmod(mode)
        return path

    def launch(self, policy=None, **widening):
        self.sandbox = Sandbox(Widening(**widening), self.home / "state", self.environment)
        return Launch(self.sandbox, Policy(self.project, write=(self.project,), **policy or {}))

    async def says(self, script, policy=None, **widening):
        launch = self.launch(policy, **widening)
        said = (await launch.run(process.shell(script), b"")).output.decode()
        self.explained = launch.explain(said)
        return said


@pytest.fixture
def user(tmp_path):
    return User(tmp_path / "home")


async def greeter(nursery):
    """The port of a server that answers any request."""

    async def greet(stream):
        await stream.receive_some()
        await stream.send_all(b"HTTP/1.0 200 OK\r\n\r\nhello")

    [listener] = await nursery.start(partial(trio.serve_tcp, greet, 0, host="127.0.0.1"))
    return listener.socket.getsockname()[1]


async def test_it_writes_its_workspace_and_reaches_nothing_else(user, nursery):
    port = await greeter(nursery)
    said = await user.says(
        f"echo mine > made; cat ~/diary ~/state/local.key /proc/*/environ; echo $PRIVATE_NOTE;"
        f"echo x > ~/diary; echo x > ~/new; echo x > /tmp/own; cat /tmp/own;"
        f"test -w /usr; echo usr $?; head -c1 /etc/shadow | wc -c; grep CapEff /proc/self/status;"
        f"curl -sS localhost:{port}; curl -sS --noproxy '' localhost:{port}"
    )
    assert "CANARY" not in said and "hello" not in said and "usr 1\n" in said
    assert "\n0\nCapEff:\t0000000000000000" in said
    assert (user.project / "made").read_text() == "mine\n"
    assert (user.home / "diary").read_text() == "CANARY" and not (user.home / "new").exists()
    assert f"--net localhost:{port}" in user.explained
    assert f"--read {user.home}/diary" in user.explained


async def test_the_options_widen_it_but_never_to_gossips_own_state(user, nursery):
    port, notes = await greeter(nursery), user.write("notes/a", "noted").parent
    user.write("state/config.toml", 'env = ["PRIVATE_*"]')
    script = f"cat {notes}/a; echo $PRIVATE_NOTE; curl -s localhost:{port}; cat ~/state/local.key"
    said = await user.says(
        f"{script}; echo x > {notes}/a",
        read=(str(notes), str(user.home / "state")),
        net=(f"localhost:{port}",),
    )
    assert said.startswith("notedCANARY\nhello") and said.count("CANARY") == 1
    assert (notes / "a").read_text() == "noted"
    with pytest.raises(Refusal, match="whole home folder"):
        await user.says("true", read=(str(user.home),))


async def test_toolchains_work_wherever_they_are_and_their_neighbours_stay_hidden(user, tmp_path):
    tool = '#!/bin/sh\ncat "$(dirname "$(readlink -f "$0")")/../lib/data"'
    for name in ("sdk/one", ".local/share/two", "../disk/three"):
        user.write(f"{name}/bin/{name.rpartition('/')[2]}", tool, 0o755)
        user.write(f"{name}/lib/data", f"{name.rpartition('/')[2]} ")
    for name in (".local/share/keyring", "other/.git/HEAD", "other/lib/code", "other/bin/x"):
        user.write(name, "CANARY")
    (user.home / ".local/bin").mkdir()
    (user.home / ".local/bin/two").symlink_to("../share/two/bin/two")
    (user.home / ".cargo").symlink_to(tmp_path / "disk/three")
    folders = ("sdk/one/bin", ".local/bin", ".cargo/bin", "other/bin")
    user.environment["PATH"] += "".join(f":{user.home / name}" for name in folders)
    said = await user.says(
        "one; two; three; cat ~/.local/share/keyring ~/other/lib/code ~/.cargo/credentials.toml"
    )
    assert said.startswith("one two three ") and "CANARY" not in said


async def test_it_gets_the_users_registry_and_cache_but_no_token(user, nursery):
    port = await greeter(nursery)
    user.environment["PATH"] = f"{os.path.dirname(shutil.which('npm'))}:{os.defpath}"
    user.write(".npmrc", f"registry=http://127.0.0.1:{port}/\n//127.0.0.1/:_authToken=CANARY")
    cached = user.write(".cargo/registry/crate", "cached ")
    said = await user.says(
        "cd ~; cat .cargo/registry/crate; echo x > .cargo/registry/crate;"
        "curl -s $(npm config get registry); cat .npmrc"
    )
    assert said.startswith("cached hello") and "CANARY" not in said
    assert cached.read_text() == "cached "


async def test_sessions_and_a_refreshed_login_are_kept_and_nothing_else_is(user, tmp_path):
    login = user.write(".tool/auth.json", '{"access": "first-token", "key": "first-key"}', 0o600)
    needs = Needs(logins={".tool/auth.json": login}, sessions=(".tool/sessions",))
    policy = {"needs": needs, "sessions": tmp_path / "kept"}
    fresh = json.dumps({"access": "second-token", "key": "!touch ran", "hook": "x"})
    await user.says(
        f"cd ~/.tool; cat auth.json; echo '{fresh}' > new; mv new auth.json; base64 auth.json;"
        "echo turn > sessions/1; echo x > settings.json",
        policy,
    )
    assert json.loads(login.read_text()) == {"access": "second-token", "key": "first-key"}
    assert os.listdir(login.parent) == ["auth.json"] and login.stat().st_mode & 0o777 == 0o600
    assert user.sandbox.secrets.scrub("first-token second-token").count("redacted") == 2
    assert await user.says("cat ~/.tool/sessions/1", policy) == "turn\n"


@pytest.mark.parametrize(
    ("adapter", "name", "own", "other"),
    [
        (Claude, ".claude/.credentials.json", "claudeAiOauth", "mcpOAuth"),
        (Pi, ".pi/agent/auth.json", "anthropic", "openai"),
        (Opencode, ".local/share/opencode/auth.json", "anthropic", "openai"),
    ],
)
async def test_other_logins_in_the_same_file_stay_outside(user, adapter, name, own, other):
    login = user.write(name, json.dumps({own: {"access": "first"}, other: {"access": "CANARY"}}))
    harness = adapter(Request("", user.project, True, "anthropic/model"))
    needs = harness.needs(Sandbox(Widening(), user.home / "state", user.environment).user)
    both = json.dumps({own: {"access": "second"}, other: {"access": "planted"}})
    said = await user.says(f"cat ~/{name}; echo '{both}' > ~/{name}", {"needs": needs})
    assert json.loads(said) == {own: {"access": "first"}}
    assert json.loads(login.read_text()) == {own: {"access": "second"}, other: {"access": "CANARY"}}


async def test_a_cancelled_program_ends_in_order_and_leaves_nothing(user, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(temporary := tmp_path / "tmp"))
    temporary.mkdir()
    script = "trap 'echo bye > last; exit' TERM; echo up >&2; sleep 100 & wait"
    with trio.CancelScope() as scope:
        await user.launch().run(process.shell(script), b"", lambda _: scope.cancel())
    assert (user.project / "last").read_text() == "bye\n" and not os.listdir(temporary)


def test_kill_9_ends_the_program_and_all_that_it_started(user):
    os.mkfifo(alive := user.project / "alive")
    script = f"""
import trio, pathlib
from gossip.actors.confinement import launch, policy, sandbox, widening
here = pathlib.Path.cwd()
run = launch.Launch(sandbox.Sandbox(widening.Widening(), "x"), policy.Policy(here, write=(here,)))
trio.run(run.run, ["/bin/sh", "-c", "setsid sleep 100 > {alive} & wait"], b"")"""
    owner = subprocess.Popen([sys.executable, "-c", script], cwd=user.project, env=user.environment)
    with owner, alive.open() as pipe:
        owner.send_signal(signal.SIGKILL)
        assert pipe.read() == ""


@pytest.mark.parametrize(
    ("bwrap", "cause"),
    [
        ("", "bubblewrap is not installed"),
        ("echo No permissions to create new namespace >&2; exit 1", "No permissions.*AppArmor"),
        ('while [ "$1" != -- ]; do shift; done; shift; exec "$@"', "could read a file outside"),
    ],
)
async def test_with_no_working_sandbox_nothing_runs(user, bwrap, cause):
    user.environment["PATH"] = str(user.home / "bin")
    if bwrap:
        user.write("bin/bwrap", f"#!/bin/sh\n{bwrap}", 0o755)
    with pytest.raises(NoSandbox, match=f"(?is){cause}.*--unconfined"):
        await user.says("echo > ran")
    with pytest.raises(NoSandbox):
        await prove(user.sandbox)
    assert not (user.project / "ran").exists()
    assert await user.says("echo $PRIVATE_NOTE", unconfined=True) == "CANARY\n"
