"""The manual's commands, run in order as its reader would type them."""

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
*'LRU cache'* | *'in store.js'*) mktemp -p . ;;
*'"subtasks"'*) echo '{"subtasks": [{"id": "hints", "brief": "An LRU cache"}]}' ;;
*) echo PASS ;;
esac"""
# Whatever costs money or changes the machine. Other tests run the real harnesses.
STAND_INS = dict.fromkeys(["systemctl", "loginctl", "npm"], "")


@frozen
class Reading:
    before: str = ""
    typed: dict[str, str] = field(factory=dict)  # what the reader puts for the page's words
    shows: str = ""


_JOIN = "gossip join"
_RESUME = "gossip orchestrate plan.json --resume"
_RUN = "$(said 'run [0-9a-f]{8}' | cut -c5-)"
# Keyed by a page, for the commands that open it, or by a page and one of its sections.
READINGS = {
    "start": Reading(
        "repository .",
        # test_install runs the first two
        {"uv tool install --python 3.15 .": ":", "gossip demo": ":", "3f9a01c2": _RUN},
        "Fast-forward",
    ),
    "agents": Reading("repository .; unset GOSSIP_AS", shows="I am changing lexer.py."),
    "runs": Reading(
        "repository .; cp ~/json plan.json",
        {
            "gossip orchestrate plan.json --spawn": "waits gossip orchestrate plan.json --spawn",
            f"{_RESUME} 3f9a01c2 --revise": f"waits {_RESUME} {_RUN} --revise",
            "3f9a01c2": _RUN,
        },
        "Fast-forward",
    ),
    "runs#Review and ask": Reading(
        """repository .; git branch -M main; echo 1 > f; git add f
        team; gossip join $(hash) --as carol
        serve gossip work --exec 'echo yes' --allow alice --as carol
        be bob; serve gossip work --exec 'echo no' --allow alice; be alice""",
        shows="from 2 reviewers",
    ),
    "workers": Reading(typed={"gossip work": "serve gossip work"}, shows="PASS"),
    "workers#A command as a worker": Reading(
        typed={"gossip work": "serve gossip work"}, shows="HELLO"
    ),
    "workers#Running across reboots": Reading(),
    "machines": Reading(
        "repository .",
        {
            "gossip peers": """read -r _ invite _ line <<< "$(said 'echo .*')"
            be bob; serve ${line/ - / $invite }
            be alice; gossip inbox --follow --limit 1 --wait 30; gossip peers"""
        },
        "Expelled the machine of bob",
    ),
    "machines#A gossip for a team": Reading(typed={"echo HASH": "be bob; echo $(hash)"}),
    "machines#Relays": Reading(
        typed={
            "gossip relay serve": "serve gossip relay serve",
            "relay.example": "127.0.0.1",
            "echo HASH": "be bob; echo $(hash)",
        },
        shows="joined team as bob",
    ),
    "messages": Reading(shows="5050"),
    "messages#Posts and the board": Reading(_JOIN, {"ID": "$(id)"}, "Restored it from v2"),
    "messages#Shared state": Reading(_JOIN, shows='{"parser": {"done": true}}'),
    "trust": Reading("team", shows="5 uses"),
    "trust#Passwords and invites": Reading(shows="joined club as bob"),
    "trust#Contacts": Reading(
        "be bob; gossip id; be alice", {"echo INVITE": "be bob; tail -n2 ~/said"}
    ),
    "trust#Identities": Reading(
        "gossip id",
        {
            "gossip id export": "echo phrase | gossip id export",
            "gossip id import": "be bob; echo phrase | gossip id import",
        },
    ),
    "knowledge": Reading(_JOIN, {"905c2c4f": "$(id)"}, "AGENTS.md"),
    "knowledge#Signed skills": Reading(
        "team; mkdir deploy; echo Deploy. > deploy/SKILL.md",
        {
            "gossip trust": "be bob; hear files\ngossip trust",
            "gossip skill install 33f4e9aa  ": "waits gossip skill install $sent",
            "gossip skill verify": "sent=$(id); gossip skill verify",
            "33f4e9aa": "$sent",
        },
        ".claude/skills",
    ),
    "knowledge#Registries": Reading(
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
    "knowledge#The activity log": Reading(f"{_JOIN}; gossip broadcast hello"),
    "a2a": Reading(
        """team; be bob; serve gossip work --exec 'echo Bonjour' --allow alice; be alice
        serve gossip a2a serve --port 9999 --token-file ~/token""",
        {
            "HASH": "$(hash)",
            "gossip work --a2a http://localhost:9999": (
                "serve gossip work --a2a http://localhost:9999/peers/bob/ --token-file ~/token"
            ),
        },
        "Bonjour",
    ),
    "settings#The home": Reading(shows="MAILBOX"),
}


def blocks(name, language="sh"):
    page, _, heading = name.partition("#")
    opening, *sections = (DOCS / f"{page}.md").read_text("utf-8").split("\n## ")
    [text] = (
        [part for part in sections if part.startswith(f"{heading}\n")] if heading else [opening]
    )
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", text, re.S | re.M))


def script(name):
    reading = READINGS[name]
    words = "|".join(map(re.escape, reading.typed)) or "(?!)"
    typed = re.sub(words, lambda word: reading.typed[word[0]], blocks(name))
    return f"{_SHELL}{reading.before}\n{typed}"


def test_every_guide_opens_with_commands_that_are_run():
    guides = re.findall(
        r"^\| \[.*\]\(docs/(\w+)\.md\) \|", (DOCS.parent / "README.md").read_text(), re.M
    )
    assert guides and {*guides} <= READINGS.keys() and all(map(blocks, READINGS))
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
    (folder / "json").write_text(blocks(name, "json"))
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
