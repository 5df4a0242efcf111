import subprocess

import pytest

from gossip.cli import command
from tests.support.processes import PATIENCE


def test_the_manual_has_every_command_and_argument_and_starts_nothing(agents):
    alice = agents("alice")
    page = " ".join(alice.run("man").split())
    for each in command.everything():
        assert f"gossip {each.name}" in page
        assert all(f" {arg.name}" in page for arg in each.args if arg.name.startswith("-"))
    part = alice.run("man", "task", "fetch")
    assert part.startswith("  gossip task fetch ID --output PATH\n")
    assert "task send" not in part
    assert "did you mean `gossip inbox`" in alice.run("man", "inbx", status=2)
    assert alice.run("completion", "bash", "--", "msg", "") == ""
    assert not alice.home.exists()


@pytest.mark.system
def test_groff_sets_the_man_page_without_a_warning(agents):
    roff = agents("alice").run("man", "--roff")
    done = subprocess.run(
        ["groff", "-man", "-ww", "-Tutf8", "-P-cbou"], input=roff, capture_output=True, text=True
    )
    assert done.stderr == ""
    assert "gossip task send PEER [TEXT]" in done.stdout


def test_candidates(team):
    alice, _ = team("alice", "bob")
    task = alice.call("task.send", peer="bob", content={"text": "brief"})["task"]

    def after(line):
        return alice.run("completion", "bash", "--", *line.split(" ")).split()

    assert after("inb") == ["inbox"]
    assert after("task re") == ["reject", "result", "revise"]
    assert after("inbox --pe") == ["--peek"]
    assert after("post d") == ["decision", "divergence-flag"]
    assert after("msg --json --as bob ") == ["alice"]
    assert after("msg bob ") == after("msg --attach ") == after("nonsense ") == []
    assert after("msg --in ") == ["test"]
    assert after("task approve ") == [task]


# Each loads the script as the manual says, and completes `gossip task send b`.
DRIVERS = {
    "bash": """eval "$(gossip completion bash)"; COMP_WORDS=(gossip task send b); COMP_CWORD=3
        $(complete -p gossip | awk '{print $(NF-1)}'); echo "${COMPREPLY[@]}" """,
    "zsh": r"""zmodload zsh/zpty; zpty shell zsh -fi
        zpty -w shell 'eval "$(gossip completion zsh)"; echo LOA""DED'
        zpty -r shell out '*LOADED*'
        zpty -w shell $'gossip task send b\t\C-aprint -r -- \C-e :""='
        zpty -r shell out '*:=*'; print -r -- $out""",
    "fish": "gossip completion fish | source; complete -C 'gossip task send b'",
}


@pytest.mark.system
@pytest.mark.parametrize("shell", DRIVERS)
def test_a_real_shell_completes_a_peer(agents, shell):
    alice, _ = agents.gossip("alice", "bobby", together=True)
    done = subprocess.run(
        [shell, "-c", DRIVERS[shell]], env=alice.env, capture_output=True, timeout=PATIENCE
    )
    assert b"bobby" in done.stdout, done
