"""Git runs on the projects that `.ci/install-projects` fetches, confined and with no settings."""

import os
import shutil
from pathlib import Path

import pytest

from tests.support.repositories import sh
from tests.support.runs import by_id, plan, work

pytestmark = pytest.mark.system
FOLDER = Path(os.environ.get("GOSSIP_TEST_PROJECTS", "/var/tmp/gossip-projects"))
# Each one's check, a file of it, and an edit that breaks that file.
PROJECTS = {
    "pip": (".venv/bin/pytest -qx", "src/itsdangerous/encoding.py", 's/rstrip(b"=")/lower()/'),
    "uv": (
        "uv run python -m unittest -f tests.test_keys",
        "src/cachetools/keys.py",
        "s/return args$/return ()/",
    ),
    "npm": ("npm test", "index.js", "s/return argv;/return {};/"),
    # Only the package that depends on the edited one is tested.
    "workspaces": (
        "npm test -w fastq",
        "packages/reusify/reusify.js",
        "s/return current/return 0/",
    ),
    "compiled": (".venv/bin/pytest -qx", "src/markupsafe/_speedups.c", "s/= 'g';/= 'x';/"),
}


@pytest.mark.parametrize("name", PROJECTS)
def test_a_good_change_lands_and_a_breaking_one_is_stopped(agents, name):
    check, path, breaking = PROJECTS[name]
    agents.settings = ""
    alice, bob = agents.gossip("alice", "bob", together=True)
    alice.cwd, node = FOLDER / name, Path(shutil.which("node")).parent
    for agent in (alice, bob):
        agent.env["PATH"] += f":{node}:{FOLDER}/tools/bin"
    work(bob, "head -n1 | sh")
    comment = "# fine" if path.endswith(".py") else "// fine"
    good = {"id": "good", "brief": f"echo '{comment}' >> {path}", "check": check}
    edit = f"sed -i '{breaking.replace("'", "'\\''")}' {path}"
    bad = {"id": "bad", "brief": edit, "check": check, "after": ["good"], "attempts": 1}
    run = alice.start("orchestrate", plan(alice, good, bad, git=True), "--json").json()
    landed = sh(alice.cwd, f"git diff -U0 HEAD {run['branch']}; git branch -qD {run['branch']}")
    steps = by_id(run)
    reasons = "\n".join(str(step["reason"]) for step in steps.values())
    assert (steps["good"]["state"], steps["bad"]["state"]) == ("done", "failed"), reasons
    assert any(sign in steps["bad"]["reason"] for sign in ("FAILED", "not ok", "TypeError")), (
        reasons
    )
    assert f"\n+{comment}\n" in landed
    assert landed.count("\n@@") == 1 and not sh(alice.cwd, "git status -s")
