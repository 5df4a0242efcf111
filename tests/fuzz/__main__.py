"""Coverage-guided fuzzing: `pip install atheris`, then `python -m tests.fuzz TARGET SECONDS`."""

import random
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["gossip"]):
    from tests.fuzz.targets import TARGETS

name, seconds = sys.argv[1:]
target = {target.__name__: target for target in TARGETS}[name]
mutate, seeds = TARGETS[target]


def mutator(data, limit, seed):
    if seed % 2:
        with suppress(Exception):  # it has lost its syntax already
            return mutate(data, random.Random(seed))[:limit]
    return atheris.Mutate(data, limit)


corpus = Path(tempfile.mkdtemp(prefix="gossip-fuzz-"))
for number, seed in enumerate(seeds):
    (corpus / str(number)).write_bytes(seed)
options = [f"-max_total_time={seconds}", "-timeout=10", "-rss_limit_mb=1024"]
atheris.Setup(
    [name, str(corpus), f"-artifact_prefix={corpus}/", *options], target, custom_mutator=mutator
)
atheris.Fuzz()
