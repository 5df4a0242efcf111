"""The real harnesses, from `.ci/install-*`, talking to a scripted model.

Everything runs in network and pid namespaces that hold only loopback, with an empty environment
and a scratch home. Ending the first process of the pid namespace ends all the rest.
"""

import json
import os
import shlex
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from gossip.actors.client import launcher
from tests.support.harness_model import Model
from tests.support.processes import PATIENCE

INSTALLED = Path(os.environ.get("GOSSIP_TEST_HARNESSES", "/var/tmp/gossip-harnesses"))
HARNESSES = ["claude", "codex", "gemini", "pi", "opencode", "opencode2", "copilot"]
HEADLESS = {  # the prompt is on stdin
    "claude": ["claude", "-p"],
    "codex": ["codex", "exec", "--dangerously-bypass-hook-trust", "-"],
    "gemini": ["gemini", "-p", ""],
    "pi": ["pi", "-p"],
    "opencode": ["opencode", "run"],
    "copilot": ["copilot", "--allow-tool=gossip", "--allow-tool=shell(gossip:*)"],
}
_INIT = """
import signal, socket, subprocess
subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
parent, listener = socket.socket(fileno=0), socket.create_server(("127.0.0.1", 0))
socket.send_fds(parent, [b"up"], [listener.fileno()])
parent.recv(1)
"""
_KEY = "dummy-key"
_KEY_PATIENCE = 3


class Terminal:
    """An interactive harness, in tmux."""

    def __init__(self, rig, name, command):
        self._rig, self._name = rig, name
        size = "-x", "160", "-y", "50"
        self._tmux("new-session", "-d", "-s", name, *size, f"exec {shlex.join(command)}")

    def _tmux(self, *args):
        return self._rig.run("tmux", "-S", self._rig.home / "tmux", "-u", *args)

    def screen(self):
        return self._tmux("capture-pane", "-p", "-t", self._name)

    def shows(self, *texts):
        """Wait until one of these is on the screen, and say which."""
        return self._until(lambda screen: next((text for text in texts if text in screen), None))

    def loses(self, text):
        self._until(lambda screen: text not in screen)

    def _until(self, look):
        deadline = time.monotonic() + PATIENCE
        while not (found := look(screen := self.screen())):
            assert time.monotonic() < deadline, screen
            time.sleep(0.2)  # a screen announces nothing
        return found

    def press(self, *keys):
        self._tmux("send-keys", "-t", self._name, *keys)

    def insist(self, keys, took):
        """A harness drops keys that come just as it has drawn, so press them until they work."""
        again = 0

        def look(screen):
            nonlocal again
            if not (done := took(screen)) and time.monotonic() > again:
                self.press(*keys)
                again = time.monotonic() + _KEY_PATIENCE
            return done

        self._until(look)

    def type(self, line):
        self._tmux("set-buffer", line, ";", "paste-buffer", "-p", "-t", self._name)
        self.shows(line)
        model, asked = self._rig.model, len(self._rig.model.requests)
        if line.startswith("/"):
            self.press("Enter")
        else:
            self.insist(["Enter"], lambda _: any(line in r.said for r in model.requests[asked:]))

    def close(self):
        self._tmux("kill-session", "-t", self._name)


class Rig:
    """`env` and `prefix` run anything inside. `agent(name)` shares the harnesses' supervisor."""

    def __init__(self, agents):
        self._agents, self.home, self.project = agents, agents.folder, agents.folder / "shop"
        (self.home / "tmp").mkdir()
        subprocess.run(["git", "init", "-q", self.project], check=True)
        self._link, theirs = socket.socketpair()
        with theirs:
            flags = "--net", "--pid", "--fork", "--mount-proc", "--kill-child"
            command = ["unshare", *flags, sys.executable, "-c", _INIT]
            self._init = subprocess.Popen(command, stdin=theirs)
        self.model = Model(socket.socket(fileno=socket.recv_fds(self._link, 2, 1)[1][0]))
        spaces = f"/proc/{self._init.pid}/ns"
        self.prefix = [
            *("nsenter", f"--net={spaces}/net", f"--pid={spaces}/pid_for_children"),
            *(f"--mount={spaces}/mnt", "env", "-C", str(self.project)),
        ]
        self.env = self._environment()
        self._point_at_the_model()

    def use(self, variant):
        """Returns the harness's name. opencode 2 then takes the place of opencode 1."""
        if variant == "opencode2":
            self.env["PATH"] = f"{INSTALLED}/opencode2/node_modules/.bin:{self.env['PATH']}"
        return variant.removesuffix("2")

    def agent(self, name):
        agent = self._agents(name, home=Path(self.env["GOSSIP_HOME"]), prefix=self.prefix)
        agent.env = self.env | {"GOSSIP_AS": name}
        agent.kill = lambda: self._kill_supervisor(agent)
        return agent

    def _kill_supervisor(self, agent):
        """Its pid means another process outside the namespace, so the signal is sent inside."""
        with launcher.ending(str(agent.home)):
            self.run("sh", "-c", f"kill -9 {agent.call('status')['pid']}")

    def run(self, *command, stdin=""):
        done = subprocess.run(
            [*self.prefix, *map(str, command)],
            input=stdin,
            capture_output=True,
            text=True,
            env=self.env,
            timeout=PATIENCE,
        )
        assert done.returncode == 0, (command, done.stdout, done.stderr)
        return done.stdout

    def headless(self, harness, prompt):
        return self.run(*HEADLESS[harness], stdin=prompt)

    def terminal(self, harness, *args, name=None):
        return Terminal(self, name or harness, [harness, *args])

    def write(self, path, content):
        (self.home / path).parent.mkdir(parents=True, exist_ok=True)
        (self.home / path).write_text(content if isinstance(content, str) else json.dumps(content))

    def close(self):
        self._link.close()
        self._init.wait()
        self.model.close()

    def _environment(self):
        folders = (
            Path(sys.executable).parent,
            Path(shutil.which("node")).resolve().parent,
            INSTALLED / "node_modules/.bin",
            INSTALLED / "copilot/node_modules/.bin",
        )
        assert all(folder.exists() for folder in folders), "run each .ci/install-*"
        return {
            "PATH": ":".join([*map(str, folders), os.defpath]),
            "HOME": str(self.home),
            "GOSSIP_HOME": str(self.home / "gossip"),
            "LANG": "C.UTF-8",
            "SHELL": "/bin/bash",
            "TERM": "xterm-256color",
            **dict.fromkeys(("TMPDIR", "CLAUDE_CODE_TMPDIR"), str(self.home / "tmp")),
            **dict.fromkeys(("ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"), self.model.url),
            **dict.fromkeys(("ANTHROPIC_AUTH_TOKEN", "GEMINI_API_KEY", "MOCK_KEY"), _KEY),
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "PI_OFFLINE": "1",
            "COPILOT_OFFLINE": "true",
            "COPILOT_PROVIDER_BASE_URL": f"{self.model.url}/v1",
            "COPILOT_PROVIDER_API_KEY": _KEY,
            "COPILOT_MODEL": "copilot",
            "COPILOT_PKG_CACHE_HOME": str(INSTALLED / "copilot/unpacked"),
            "OPENCODE_DISABLE_AUTOUPDATE": "1",
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
        }

    def _point_at_the_model(self):
        """And answer the questions of a first start. No permission is changed."""
        url, project = f"{self.model.url}/v1", str(self.project)
        trusted = {project: {"hasTrustDialogAccepted": True}}
        self.write(".claude.json", {"hasCompletedOnboarding": True, "projects": trusted})
        self.write(
            ".codex/config.toml",
            'model = "mock"\nmodel_provider = "mock"\ncheck_for_update_on_startup = false\n\n'
            f'[model_providers.mock]\nname = "mock"\nbase_url = "{url}"\nenv_key = "MOCK_KEY"\n'
            f'wire_api = "responses"\n\n[projects."{project}"]\ntrust_level = "trusted"\n',
        )
        self.write(
            ".gemini/settings.json",
            {
                "security": {"auth": {"selectedType": "gemini-api-key"}},
                "model": {"name": "gemini-2.5-flash"},
                "privacy": {"usageStatisticsEnabled": False},
                "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            },
        )
        self.write(".gemini/trustedFolders.json", {project: "TRUST_FOLDER"})
        self.write(".copilot/config.json", {"trustedFolders": [project]})
        pi = {"baseUrl": url, "api": "openai-completions", "apiKey": _KEY}
        self.write(
            ".pi/agent/models.json", {"providers": {"mock": pi | {"models": [{"id": "pi"}]}}}
        )
        self.write(".pi/agent/settings.json", {"defaultProvider": "mock", "defaultModel": "pi"})
        provider = {"npm": "@ai-sdk/openai-compatible", "models": {"opencode": {}}}
        provider["options"] = {"baseURL": url, "apiKey": _KEY}
        settings = {"provider": {"mock": provider}, "model": "mock/opencode"}
        self.write(".config/opencode/opencode.json", settings)
        # It would fetch its plugin library, and wait for ever.
        for name in ("package.json", "package-lock.json"):
            self.write(f".config/opencode/{name}", (INSTALLED / name).read_text())
        (self.home / ".config/opencode/node_modules").symlink_to(INSTALLED / "node_modules")


@pytest.fixture
def rig(agents):
    rig = Rig(agents)
    yield rig
    rig.close()
