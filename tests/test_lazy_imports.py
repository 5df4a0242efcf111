"""A lazy import hides a wrong name until its first use, and a slow one until someone times it."""

import subprocess
import sys

from gossip.cli.harnesses import NAMES

_RESOLVE = """
import importlib, pkgutil, sys, types
for top in "protocol", "actors", "lookups", "cli":
    package = importlib.import_module(f"gossip.{top}")
    for found in pkgutil.walk_packages(package.__path__, f"gossip.{top}."):
        if not found.name.endswith("__main__"):
            module = importlib.import_module(found.name)
            for name in list(vars(module)):
                assert not isinstance(getattr(module, name), types.LazyImportType), name
print(sum(name.startswith("gossip.") for name in sys.modules))
"""
_LIST_MODULES = """
import sys
from gossip.cli import main
status = main.run(sys.argv[1:])
print(*sys.modules, file=sys.stderr)
sys.exit(status)
"""
_SLOW = {
    *("re", "enum", "json", "argparse", "collections", "functools", "contextlib"),
    "socket",
    "typing",
    "trio",
    "attrs",
    "rich",
    "cbor2",
    "dataclasses",
    "inspect",
    "annotationlib",
}


def test_every_lazy_name_resolves():
    assert int(subprocess.check_output([sys.executable, "-P", "-c", _RESOLVE])) > 300


def test_an_everyday_command_imports_nothing_slow(agents):
    alice, _ = agents.gossip("alice", "bob", together=True)
    hooks = (f"hook {harness} tool" for harness in NAMES)
    for line in "msg bob hello", "inbox", "task list", "peers", "status", *hooks:
        command = [sys.executable, "-P", "-c", _LIST_MODULES, *line.split()]
        options = {"env": alice.env, "input": '{"session_id": "a"}', "text": True}
        done = subprocess.run(command, capture_output=True, check=True, **options)
        assert not _SLOW & set(done.stderr.split()), line


def test_a_supervisor_starts_without_what_few_gossips_use():
    script = "import sys, gossip.cli.host.supervisor; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-P", "-c", script], text=True).split()
    assert "gossip.actors.logs.topic" in loaded
    assert not {"zeroconf", "gossip.protocol.work.run", "gossip.protocol.interop.rpc"} & set(loaded)
