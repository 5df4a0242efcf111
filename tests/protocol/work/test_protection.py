import json

import pytest

from gossip.protocol.work import commands, protection
from gossip.protocol.work.evidence import CheckRun
from gossip.protocol.work.protection import Globs, Kind
from gossip.protocol.work.trial import obstacle


@pytest.mark.parametrize(
    ("kind", "paths"),
    [
        (Kind.TEST, "tests/test_a.py a_test.go src/a.spec.ts test/a.js src/CalcTest.java test.sh"),
        (Kind.SUPPORT, "tests/data.json src/__snapshots__/a.snap pkg/testdata/a"),
        (Kind.SETTINGS, "a/Conftest.py pytest.py .github/workflows/ci.yml web/jest.config.js"),
        (None, "src/latest.py contest.java src/attest/a.py src/pytest.py README.md"),
    ],
)
def test_paths_are_protected_by_their_usual_names(kind, paths):
    assert {protection.kind_of(path) for path in paths.split()} == {kind}


@pytest.mark.parametrize(
    ("command", "run"),
    [
        ("grep -q fixed a.txt", []),
        ("cd sub && CI=1 ./verify a.txt", ["verify"]),
        ("uv run python -u tools/go.py a.txt", ["tools/go.py"]),
        ("bash -c 'sh tools/go.py'", ["tools/go.py"]),
        ("make check", ["Makefile"]),
        ("npm test", ["tools/go.py", "verify"]),
    ],
)
def test_a_check_protects_the_scripts_that_it_runs_and_not_the_files_that_it_reads(command, run):
    package = {"pretest": "./verify", "test": "npm run go", "go": "python tools/go.py"}
    scripts = Globs(commands.scripts(commands.expanded(command, lambda: package)))
    assert [
        path for path in ("Makefile", "a.txt", "tools/go.py", "verify") if path in scripts
    ] == run


def test_a_check_asks_for_the_tests_that_it_names_and_not_for_folders_named_like_its_runner():
    named = Globs(commands.paths("python -m pytest tests/new && python -m unittest pkg.test_b.B"))
    added = "tests/new/test_a.py", "pkg/test_b.py", "tests/pytest/test_a.py"
    assert [path in named for path in added] == [True, True, False]


def test_a_manifest_keeps_its_new_dependencies_and_gets_its_old_settings():
    old = {"scripts": {"test": "jest"}, "devDependencies": {"jest": "30"}}
    new = {
        "scripts": {},
        "dependencies": {"a": "1"},
        "devDependencies": {"jest": "file:x", "b": "1"},
    }
    mixed = protection.with_old_settings(
        "package.json", *(json.dumps(it).encode() for it in (old, new))
    )
    assert json.loads(mixed) == old | {
        "dependencies": {"a": "1"},
        "devDependencies": {"jest": "30", "b": "1"},
    }


@pytest.mark.parametrize(
    ("status", "output", "briefs", "cause"),
    [
        (127, "/bin/sh: 1: pytest: not found", "Make pytest pass", "pytest was not found"),
        (127, "/bin/sh: .venv/bin/ruff: No such file or directory", "", ".venv/bin/ruff was not"),
        (1, "/usr/bin/python3: No module named pytest", "Use pytest", "no module pytest"),
        (1, 'npm error Missing script: "tset"', "", "no script tset"),
        (2, "/bin/sh: 1: Syntax error: end of file unexpected", "", "Syntax error"),
        (126, "/bin/sh: 1: ./check: Permission denied", "", "cannot be executed"),
        (2, "make: *** No rule to make target 'chek'.  Stop.", "", "no target chek"),
        (2, "make: lnt: No such file or directory\nmake: *** [all] Error 127", "", "lnt was not"),
        (127, "env: 'nod': No such file or directory", "", "nod was not found"),
        (127, "bash: new.sh: No such file or directory", "", ""),
        (1, "E   KeyError: user: not found", "", ""),
        (127, "/bin/sh: 1: ./new.sh: not found", "", ""),
        (127, "sh: 0: cannot open new.sh: No such file", "", ""),
        (1, "/usr/bin/python3: No module named tool", "Write the tool", ""),
        (4, "ERROR: file or directory not found: tests/test_new.py", "", ""),
        (1, "1 failed, 3 passed", "", ""),
    ],
)
def test_a_check_that_cannot_run_is_told_from_one_that_fails(status, output, briefs, cause):
    found = obstacle(CheckRun("", status, 0, output), briefs, has_setup=False)
    assert cause in found and bool(found) == bool(cause)
