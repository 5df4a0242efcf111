"""Each page's `sh` blocks, run in order as its reader would type them."""

import re
import subprocess
from pathlib import Path

import pytest
from attrs import field, frozen

from tests.support import fake_harness

DOCS = Path(__file__).parents[2] / "docs"

_SHELL = r"""
gossip() { command gossip "$@" | tee -a ~/said; }
said() { grep -oE "$1" ~/said | tail -n1; }
id() { said '\b[0-9a-f]{16}\b'; }
hash() { said '\S+ \| gossip join' | cut -d' ' -f1; }
be() { export GOSSIP_AS=$1 GOSSIP_HOME=~/$1; }
waits() { "$@" && return 1 || [ $? = 3 ]; }
serve() { exec {out}< <(exec "$@"); served+=" $!"; read -r -u $out; }
unserve() { for pid in $served; do kill $pid; wait $pid || :; done; served=; }
hear() { until said "$1"; do gossip inbox --wait 30; done; }
team() {
    be alice; gossip create team "$@"
    be bob; gossip join "$(hash)"; gossip msg alice hello
    be alice; hear hello
}
repository() { git init -q "$1"; git -C "$1" commit -qm Start --allow-empty; }
served=; trap unserve EXIT
git config --global user.name reader; git config --global user.email reader@example.com
mkdir shop; cd shop; be alice
"""
_MODEL = r"""case $(cat) in
*red-team*) echo '{"findings": []}' ;;
*'"approve"'*) echo '{"approve": true}' ;;
*'LRU cache'*) echo > store.py; echo done ;;
*'"subtasks"'*) echo '{"subtasks": [{"id": "hints", "brief": "An LRU cache"}]}' ;;
*) echo PASS ;;
esac"""
# Whatever costs money or changes the machine. Other tests run the real harnesses.
STAND_INS = dict.fromkeys(["systemctl", "loginctl", "pytest", "ssh"], "")


@frozen
class Reading:
    before: str = ""
    typed: dict[str, str] = field(factory=dict)  # what the reader puts for the page's words
    shows: str = ""


_JOIN = "gossip join"
_RESUME = "gossip orchestrate plan.json --resume"
_RUN = "$(said 'run [0-9a-f]{8}' | cut -c5-)"
READINGS = {
    "a2a": Reading(
        """team; be bob; serve gossip work --exec 'echo reviewed' --allow alice; be alice
        serve gossip a2a serve --port 9999
        echo '{"message": {"messageId": "1", "role": "ROLE_USER", "parts": [{"text": "Go"}]}}' \
            > request.json
        open=$(gossip task send bob Go --wait 30 | grep -oEm1 '[0-9a-f]{16}')""",
        {
            "3fa85f6457174562": "'$open'",
            "gossip a2a call bob Subscribe": "waits gossip a2a call bob --wait 1 Subscribe",
            "HASH": "$(hash)",
            "gossip work": "serve gossip work",
        },
        "reviewed",
    ),
    "board": Reading(_JOIN, {"ID": "$(id)"}, "Restored it from v2"),
    "brain": Reading(f"{_JOIN}; gossip broadcast hello"),
    "channels": Reading(shows="joined release"),
    "contacts": Reading(
        "be bob; gossip id; bob=$(said '[0-9a-f]{32}'); be alice; gossip id\n"
        "alice=$(said '[0-9a-f]{32}')",
        {
            "echo INVITE": "be bob; tail -n2 ~/said",
            "gossip contact add BOBS-FINGERPRINT": "be alice; gossip contact add $bob",
            "gossip contact add ALICES-FINGERPRINT": "be bob; gossip contact add $alice",
        },
    ),
    "depots": Reading(
        "serve gossip relay serve; team --relay=ws://127.0.0.1:7447; be bob; gossip stop; be alice",
        {"ID": "$(id)"},
        "ws://127.0.0.1:7447",
    ),
    "discovery": Reading(),
    "documents": Reading(_JOIN, shows='{"parser": {"done": true}}'),
    "gates": Reading(),
    "git-runs": Reading(
        f"repository .; {_JOIN}; cp ~/toml plan.toml", {"3f9a01c2": _RUN}, "cache: done"
    ),
    "harnesses": Reading(typed={"DIR": "skills", ".ci/install-harnesses": ":"}, shows="hooks.json"),
    "identities": Reading(
        "gossip id",
        {
            "gossip id export": "echo phrase | gossip id export",
            "gossip id import": "be bob; echo phrase | gossip id import",
        },
    ),
    "insights": Reading(_JOIN, {"905c2c4f": "$(id)"}, "AGENTS.md"),
    "machines": Reading(
        "repository .",
        {
            "gossip owners  ": """for name in bob carol; do
            gossip invite > ~/line; be $name; gossip join --file ~/line; be alice; done
            gossip owners  """
        },
        "Expelled the machine of bob",
    ),
    "messages": Reading(shows="Please look at `parser.py`."),
    "networking": Reading(typed={"echo HASH": "be bob; echo $(hash)"}),
    "orchestration": Reading(
        f"repository .; {_JOIN}; cp ~/json plan.json",
        {
            "gossip orchestrate plan.json --spawn": "waits gossip orchestrate plan.json --spawn",
            f"{_RESUME} 3f9a01c2 --revise": f"waits {_RESUME} {_RUN} --revise",
            "3f9a01c2": _RUN,
            "3f9a": _RUN,
        },
        "hints: done",
    ),
    "registry": Reading(
        """repository ~/origin; git clone -q --bare ~/origin ~/team.git
        git clone -q ~/team.git ~/team
        gossip id; me=$(said '[0-9a-f]{32}'); gossip insight learn 'Pin the lock file.'""",
        {
            "905c2c4f": "$(id)",
            "f57b34dc2a233ce365fd2174f44b4a7c": "$me",
            "https://git.example/team.git": "file://$HOME/team.git",
        },
        "wss://relay.example",
    ),
    "relay": Reading(
        typed={
            "gossip relay serve --listen": "serve gossip relay serve --listen",
            "relay.example": "127.0.0.1",
            "gossip relay serve  ": "unserve; serve gossip relay serve",
            "gossip create": "be alice; gossip create",
            "echo HASH": "be bob; echo $(hash)",
        },
        shows="joined work as bob",
    ),
    "review": Reading(
        """repository .; git branch -M main; echo 1 > f; git add f
        team; gossip join $(hash) --as carol
        serve gossip work --exec 'echo yes' --allow alice --as carol
        be bob; serve gossip work --exec 'echo no' --allow alice; be alice""",
        shows="from 2 reviewers",
    ),
    "service": Reading(),
    "signed-skills": Reading(
        "team; mkdir deploy; echo Deploy. > deploy/SKILL.md",
        {
            "gossip trust": "be bob; hear files\ngossip trust",
            "gossip skill install 33f4e9aa  ": "waits gossip skill install $sent",
            "gossip skill verify": "sent=$(id); gossip skill verify",
            "33f4e9aa": "$sent",
        },
        ".claude/skills",
    ),
    "skills": Reading("team", shows="for bob"),
    "supervisor": Reading(shows="stopped"),
    "tasks": Reading(shows="5050"),
    "trust": Reading("team"),
    "waking": Reading(f"{_JOIN} --as codex-shop"),
    "workers": Reading(_JOIN, {"gossip work": "serve gossip work"}),
}
ELSEWHERE = {"demo", "install", "mesh", "performance"}  # test_demo, test_install and the benchmarks


def blocks(name, language="sh"):
    text = (DOCS / f"{name}.md").read_text("utf-8")
    found = re.findall(rf"^( *)```{language}\n(.*?)^ *```", text, re.S | re.M)
    return "".join(re.sub(f"^{indent}", "", block, flags=re.M) for indent, block in found)


def script(name):
    reading = READINGS[name]
    words = "|".join(map(re.escape, reading.typed)) or "(?!)"
    typed = re.sub(words, lambda word: reading.typed[word[0]], blocks(name))
    return f"{_SHELL}{reading.before}\n{typed}"


def test_every_page_with_commands_is_run():
    pages = {page.stem for page in DOCS.glob("*.md") if blocks(page.stem)}
    assert pages - ELSEWHERE == READINGS.keys()
    assert [w for name, r in READINGS.items() for w in r.typed if w not in blocks(name)] == []


@pytest.mark.system
@pytest.mark.parametrize("name", READINGS)
def test_a_page_runs_as_written(network, agents, name):
    reading, folder, prefix = READINGS[name], agents.folder, network.host().prefix
    user, _ = (agents(who, home=folder / who, prefix=prefix) for who in ("alice", "bob"))
    (folder / "bin").mkdir()
    for harness in ("claude", "codex", "gemini"):
        fake_harness.install(folder / "bin", harness, _MODEL)
    for program, body in STAND_INS.items():
        (folder / "bin" / program).write_text(f"#!/bin/sh\n{body}\n")
        (folder / "bin" / program).chmod(0o755)
    for language in ("json", "toml"):
        (folder / language).write_text(blocks(name, language))
    done = subprocess.run(
        [*prefix, "bash", "-euo", "pipefail", "-c", script(name)],
        env=user.env | {"PATH": f"{folder / 'bin'}:{user.env['PATH']}"},
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    print(done.stdout)
    assert done.returncode == 0
    assert reading.shows in done.stdout
