import plistlib
import subprocess
import sys

import pytest

from gossip.cli.host.services import Launchd, Service

AWKWARD = "echo \"50%\" $HOME\\n; 'é'\nnext"
# As the real one, it goes on unloading after `bootout` returns, and meanwhile refuses `bootstrap`.
LAUNCHCTL = """#!/bin/sh
cd "$HOME"; echo launchctl "$@" >>calls
case $1 in
bootstrap) [ -z "$FAIL" ] && [ ! -e loaded ] && touch loaded || exit 5 ;;
bootout) [ -e loaded ] && touch unloading || exit 3 ;;
print) [ -e loaded ] || exit 113; [ ! -e unloading ] || rm loaded unloading ;;
esac
"""


@pytest.fixture
def alice(agents):
    """The service runner's own programs are stand-ins, which log their calls."""
    alice = agents("alice")
    (bin := agents.folder / "bin").mkdir()
    for name in ("systemctl", "loginctl", "launchctl"):
        (bin / name).write_text(f'#!/bin/sh\necho {name} "$@" >>"$HOME/calls"\nexit ${{FAIL:-0}}\n')
        (bin / name).chmod(0o755)
    (bin / "launchctl").write_text(LAUNCHCTL)
    alice.env |= {"PATH": f"{bin}:{alice.env['PATH']}", "API_KEY": "not-for-files"}
    return alice


def test_install_list_and_uninstall(alice, agents):
    definition = agents.folder / alice.json("service", "install")["path"]
    assert str(alice.home) in definition.read_text() and "--no-tui" in definition.read_text()
    assert "not-for-files" not in definition.read_text()
    alice.run("service", "install", "--", "relay", "serve")
    assert "--name" in alice.refused("service", "install", "--", "relay", "serve", "--listen", ":1")
    assert [s["service"] for s in alice.json("service")["services"]] == ["relay", "supervisor"]
    alice.run("service", "uninstall")
    assert not definition.exists()
    calls = (agents.folder / "calls").read_text()
    verbs = ("bootstrap", "bootout") if sys.platform == "darwin" else ("enable --now", "disable")
    assert all(verb in calls for verb in verbs)


def test_a_mistake_or_a_failure_installs_nothing(alice):
    alice.run("service", "install", "--", "inbox", status=2)
    alice.run("service", "install", "--", "relay", "serve", "--nonsense", status=2)
    alice.run("service", "install", "--name", "../x", status=2)
    alice.env["FAIL"] = "1"
    assert "--print" in alice.refused("service", "install")
    assert "no service is installed" in alice.refused("service", "uninstall")


def test_a_launchd_agent_is_loaded_again_only_once_it_has_gone(alice, agents, monkeypatch):
    for name in ("HOME", "PATH"):
        monkeypatch.setenv(name, alice.env[name])
    for _ in range(2):
        Launchd().start("work")
        assert (agents.folder / "loaded").exists()
    Launchd().stop("work")
    assert not (agents.folder / "loaded").exists()


def test_a_launchd_agent_keeps_its_words():
    agent = plistlib.loads(Launchd().define(Service("work", ["gossip", AWKWARD], "/", {})))
    assert agent["ProgramArguments"] == ["gossip", AWKWARD] and agent["KeepAlive"]


@pytest.mark.system
def test_systemd_reads_the_unit_as_it_was_meant(alice, agents):
    unit = agents.folder / "gossip-work.service"
    unit.write_text(alice.run("service", "install", "--print", "--", "work", "--exec", AWKWARD))
    verify = ["systemd-analyze", "verify", unit]
    subprocess.run(verify, check=True)
    debug = {"SYSTEMD_LOG_LEVEL": "debug", "PATH": alice.env["PATH"]}
    dump = subprocess.run(verify, env=debug, capture_output=True, text=True).stdout
    [line] = [line for line in dump.splitlines() if "Command Line" in line and "gossip.cli" in line]
    # systemd prints it quoted for a shell, and turns $$ into $ only as it runs it.
    assert line.endswith(r'''--exec "echo \"50%\" \$\$HOME\\n; 'é'\nnext"''')
