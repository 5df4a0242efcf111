"""The package as users get it, away from the checkout."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.harness_model import shell

ROOT = Path(__file__).parents[2]


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def model(request):
    prompt = request.all("other")
    if "Plan the goal" in prompt:
        return '{"subtasks": [{"id": "a", "brief": "Make it"}]}'
    if "Judge a worker" in prompt:
        return '{"approve": true}'
    return "Made." if request.all("tool") or request.turns[-1][0] == "tool" else shell("touch made")


@pytest.mark.system
@pytest.mark.timeout(400)
def test_the_demo_and_a_git_run_work_when_installed(rig, tmp_path):
    """A git URL and a wheel must install the same files, so what works with one works with both."""
    clone, venv, home = tmp_path / "clone", tmp_path / "venv", tmp_path / "home"
    run("git", "clone", "-q", ROOT, clone)
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    [site] = (venv / "lib").glob("python*/site-packages")

    def install(*words):
        pip = sys.executable, "-m", "pip", "--python", venv / "bin/python", "install", "-q"
        run(*pip, "--no-compile", "-c", ROOT / "requirements.lock", *words)
        paths = *(site / "gossip").rglob("*"), venv / "bin/gossip"
        return {path: path.read_bytes() for path in paths if path.is_file()}

    from_git = install(f"git+file://{clone}")
    run(sys.executable, "-m", "build", "--wheel", "-o", tmp_path, clone)
    assert install("--force-reinstall", "--no-deps", *tmp_path.glob("*.whl")) == from_git
    shipped = run("git", "ls-files", "actors", "cli", "lookups", "protocol", "skills", cwd=clone)
    names = [name.removeprefix("cli/api/") for name in shipped.split()]  # the package's own top
    assert [name for name in names if site / "gossip" / name not in from_git] == []

    home.mkdir()
    user = {"env": {"HOME": str(home), "PATH": os.defpath}, "cwd": home}
    assert "gossip plug" in run(venv / "bin/gossip", "demo", **user)
    assert not list(home.iterdir())

    rig.env["PATH"] = f"{venv / 'bin'}:{rig.env['PATH'].partition(':')[2]}"
    rig.model.script = model
    rig.run("git", "-c", "user.name=t", "-c", "user.email=t@t", "commit", "-qm.", "--allow-empty")
    options = "--git", "--check", "test -e made", "--planner", "codex", "--spawn", "codex"
    report = rig.run("gossip", "orchestrate", "--goal", "Make it", *options)
    rig.run("sh", "-c", re.search(r"git merge gossip/\w+", report)[0])
    assert (rig.project / "made").exists()
