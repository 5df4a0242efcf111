"""The import rules that `lint-imports` has no contract for."""

import ast
import graphlib
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
SOURCES = {
    ".".join(["gossip", *path.relative_to(ROOT).with_suffix("").parts]).removesuffix(
        ".__init__"
    ): path
    for top in ("protocol", "actors", "lookups", "cli")
    for path in (ROOT / top).rglob("*.py")
}


def imports(path):
    """Each module of ours that a file imports, and whether lazily."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("gossip."):
            for name in node.names:
                inner = f"{node.module}.{name.name}"
                yield inner if inner in SOURCES else node.module, bool(node.is_lazy)


def test_no_modules_import_each_other_in_a_circle():
    graph = {name: {module for module, _ in imports(path)} for name, path in SOURCES.items()}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(SOURCES)


def test_a_package_loads_nothing_of_ours_by_itself():
    packages = [path for path in SOURCES.values() if path.name == "__init__.py"]
    eager = {path.parent.name for path in packages for _, lazy in imports(path) if not lazy}
    assert eager == {"redaction"}  # which no everyday command loads


def test_the_control_protocol_loads_the_rest_of_the_protocol_only_lazily():
    light = ("gossip.protocol.control", "gossip.protocol.errors", "gossip.protocol.framing")
    light += ("gossip.protocol.quick_json",)
    for name, path in SOURCES.items():
        if name.startswith(light[0]) and ".answers" not in name:
            assert all(lazy or module.startswith(light) for module, lazy in imports(path)), name


def test_only_the_store_and_the_hook_run_sql():
    users = {
        name for name, path in SOURCES.items() if re.search(r"\.execute(many)?\(", path.read_text())
    }
    outside = {name for name in users if not name.startswith("gossip.actors.store.")}
    assert outside == {"gossip.cli.harnesses.hook"}
