"""The package as users get it, away from the checkout."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.system
@pytest.mark.timeout(400)
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_runs_when_installed(tmp_path, source):
    run("git", "clone", "-q", ROOT, tmp_path / "clone")
    package = f"git+file://{tmp_path / 'clone'}"
    if source == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "-o", tmp_path, tmp_path / "clone")
        [package] = tmp_path.glob("*.whl")
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    run(tmp_path / "venv/bin/pip", "install", "-q", "-c", ROOT / "requirements.lock", package)
    (tmp_path / "home").mkdir()
    user = {"env": {"HOME": str(tmp_path / "home"), "PATH": os.defpath}, "cwd": tmp_path / "home"}
    assert "gossip plug" in run(tmp_path / "venv/bin/gossip", "demo", **user)
    assert not list((tmp_path / "home").iterdir())
    [installed] = (tmp_path / "venv/lib").glob("python*/site-packages/gossip")
    shipped = run("git", "ls-files", "actors", "cli", "lookups", "protocol", "skills", cwd=ROOT)
    names = [name.removeprefix("cli/api/") for name in shipped.split()]  # the package's own top
    assert [name for name in names if not (installed / name).exists()] == []
