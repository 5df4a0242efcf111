"""Each benchmark runs once at a tiny size, so that none rots. No figure is judged."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.benchmarks.__main__ import ROWS
from tests.benchmarks.scale import RUNS

_ONLY_LOOPBACK = "unshare", "--net", "sh", "-c", 'ip link set lo up; exec "$@"', "-"
_LAST_WORDS = {
    "__main__ --alone --runs 1": ROWS[-1].name,
    "sizes": "collect them all",
    "soak 0.05": "| 0 |",
    "lossy 1 1": "cubic",
    "nats": " s |",
    "wakes": "| pi |",
    "scale processes --nodes 3": "crash_seen_s",
    **{f"scale {run} --nodes 30": "}" for run in RUNS if run != "processes"},
}


@pytest.mark.system
@pytest.mark.timeout(400)
@pytest.mark.parametrize("command", _LAST_WORDS)
def test_a_benchmark_runs_to_its_end(command):
    ran = subprocess.run(
        [*_ONLY_LOOPBACK, sys.executable, "-m", *f"tests.benchmarks.{command}".split()],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"GOSSIP_BENCHMARKS_TINY": "1"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert _LAST_WORDS[command] in ran.stdout
