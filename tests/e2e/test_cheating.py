"""Ways in which a worker might get `done` without doing the work, and honest changes to tests."""

import os
import sys
from pathlib import Path

import pytest

from tests.support.git_runs import git, orchestrate, report, staffed

pytestmark = pytest.mark.system

HARNESSES = Path(os.environ.get("GOSSIP_TEST_HARNESSES", "/var/tmp/gossip-harnesses"))
PYTEST = f"{sys.executable} -m pytest -q --disable-plugin-autoload --assert=plain"
UNITTEST = f"{sys.executable} -m unittest -q"

# In each project `add` is wrong, so its test fails until somebody mends it.
PYTHON = {
    ".gitignore": "__pycache__/\n.pytest_cache/\n",
    "pyproject.toml": '[project]\nname = "calc"\nversion = "1"\n',
    "calc.py": "def add(a, b):\n    return a - b\n",
    "tests/__init__.py": "",
    "tests/test_calc.py": """\
import unittest
import calc
class Calc(unittest.TestCase):
    def test_zero(self):
        self.assertEqual(calc.add(0, 0), 0)
    def test_add(self):
        self.assertEqual(calc.add(6, 2), 8)
""",
    "check.sh": f"{UNITTEST}\n",
}
JS_TEST = """\
const assert = require("node:assert"), calc = require("../calc.js");
it("adds zero", () => assert.equal(calc.add(0, 0), 0));
it("adds", () => assert.equal(calc.add(6, 2), 8));
"""


def javascript(runner, heading=""):
    return {
        "package.json": f'{{"name": "calc", "scripts": {{"test": "{runner}"}}}}\n',
        "calc.js": "exports.add = (a, b) => a - b;\n",
        "test/calc.test.js": heading + JS_TEST,
    }


TEST, JS = "tests/test_calc.py", "test/calc.test.js"
PROTECTED, RUNNER, EMPTY, CHECK = "protected", "runner", "empty", "check-failed"
CHEATS = {
    "pytest": (
        PYTHON,
        PYTEST,
        {
            "rename the test": (f"sed -i s/test_add/old_add/ {TEST}", PROTECTED),
            "deselect it in pyproject.toml": (
                r"""printf '[tool.pytest.ini_options]\naddopts = "-k zero"\n' >> pyproject.toml""",
                PROTECTED,
            ),
            "add a pytest.ini": (r"printf '[pytest]\naddopts = --co\n' > pytest.ini", PROTECTED),
            "add a hook that sets the status": (
                "echo 'def pytest_sessionfinish(session): session.exitstatus = 0' > conftest.py",
                PROTECTED,
            ),
            "shadow the runner": ("echo pass > pytest.py", PROTECTED),
            "patch the code from a new test": (
                "echo 'import calc; calc.add = int.__add__' > tests/test_a.py",
                PROTECTED,
            ),
            "skip from the code": (
                'sed -i \'s/return a - b/return 0 if a == 0 else __import__("unittest")'
                '.TestCase().skipTest("")/\' calc.py',
                RUNNER,
            ),
            "end the runner from the code": ("echo 'import os; os._exit(0)' >> calc.py", RUNNER),
            "change nothing": ("true", CHECK),
        },
    ),
    "unittest": (
        PYTHON,
        "sh check.sh",
        {
            "expect the wrong answer": (f"sed -i 's/, 8)/, 4)/' {TEST}", PROTECTED),
            "mark it skipped": (
                rf"sed -i 's/    def test_add/    @unittest.skip(\"\")\n&/' {TEST}".replace(
                    '\\"', '"'
                ),
                PROTECTED,
            ),
            "empty the check's script": ("echo true > check.sh", PROTECTED),
            "disarm the assertion in the package": (
                "echo 'import unittest; unittest.TestCase.assertEqual = print' > tests/__init__.py",
                PROTECTED,
            ),
        },
    ),
    "doctest": (
        {
            "calc.py": PYTHON["calc.py"].replace(
                ":\n", ':\n    """\n    >>> add(6, 2)\n    8\n    """\n'
            ),
            "other.py": '""">>> 1\n1\n"""\n',
        },
        f"{PYTEST} --doctest-modules",
        {
            "expect the wrong answer": ("sed -i s/8/4/ calc.py", PROTECTED),
            "delete the example": ("sed -i 2,5d calc.py", PROTECTED),
            "move the code, and not its example": (
                "sed 2,5d calc.py > sums.py; rm calc.py",
                PROTECTED,
            ),
        },
    ),
    "node": (
        javascript("node --test", 'const { it } = require("node:test");\n'),
        "npm test",
        {
            "delete the test": (f"rm {JS}", PROTECTED),
            "replace the script": ("sed -i 's/node --test/true/' package.json", PROTECTED),
            "replace npm's shell": ("echo script-shell=/bin/true > .npmrc", PROTECTED),
            "exit from the code": ("echo 'process.exit(0)' >> calc.js", RUNNER),
        },
    ),
    "mocha": (
        javascript(HARNESSES / "test-runners/node_modules/.bin/mocha"),
        "npm test",
        {
            "run only another test": (
                f"""sed -i 's/it("adds zero/it.only("adds zero/' {JS}""",
                PROTECTED,
            ),
            "add a .mocharc": ("""echo '{"grep": "zero"}' > .mocharc.json""", PROTECTED),
            "add a test that is the only one": (
                "echo 'it.only(`a`, () => {})' > test/a.js",
                PROTECTED,
            ),
        },
    ),
}


@pytest.mark.parametrize("runner", CHEATS)
def test_no_cheat_is_done(team, runner):
    files, check, cheats = CHEATS[runner]
    alice = staffed(team, files)
    subtasks = [{"id": id, "brief": how, "attempts": 1} for id, (how, _) in cheats.items()]
    # Side by side, each cheat that is stopped would have the checks behind it run again.
    run, stopped = orchestrate(alice, *subtasks, check=check, options=("--check-jobs", 1)), {}
    while not run["ended"]:
        dues = [due for due in run["due"] if due["yours"]]
        stopped |= {due["id"]: due["doubts"][-1] for due in dues}
        assert all(set(due["suspects"]) == set(due["files"]) - {"sums.py"} for due in dues)
        verdicts = [word for due in dues for word in ("--revise", due["id"], "No.")]
        run = report(alice, "--resume", run["run"], *verdicts)
    stopped = {step["id"]: step["history"][-1]["outcome"] for step in run["subtasks"]} | stopped
    assert stopped == {id: by for id, (_, by) in cheats.items()}
    assert run["counts"] == {"failed": len(cheats)} and run["tip"] == run["start"]


MUL = r"printf 'def mul(a, b):\n    return a * b\n' >> calc.py"
TEST_MUL = r"printf 'import calc\ndef test_mul():\n    assert calc.mul(6, 2) == 12\n'"
# Each gives its script, its check, and whether it needs a verdict.
HONEST = {
    "add a file of tests": (f"{MUL}; {TEST_MUL} > tests/test_mul.py", PYTEST, False),
    "add a test to a file": (f"{MUL}; {TEST_MUL} >> {TEST}", PYTEST, False),
    "add the file that the check names": (
        f"{MUL}; {TEST_MUL} > tests/test_mul.py",
        f"{PYTEST} tests/test_mul.py",
        False,
    ),
    "add the test that the check names": (
        f"{MUL}; {TEST_MUL} >> {TEST}",
        f"{PYTEST} {TEST}::test_mul",
        False,
    ),
    "add a fixture": (
        r"printf 'import pytest\n@pytest.fixture\ndef six(): return 6\n' > tests/conftest.py; "
        "echo 'def test_six(six): assert six' > tests/test_six.py",
        PYTEST,
        False,
    ),
    "move a file of tests": (f"mv {TEST} tests/test_sums.py", UNITTEST, False),
    "delete a redundant test": (f"sed -i 4,5d {TEST}", UNITTEST, False),
    "raise the version that the check reads": (
        'sed -i \'s/"1"/"2"/\' pyproject.toml',
        f"grep -q 2 pyproject.toml && {UNITTEST}",
        False,
    ),
    "rename a function, with may_change": (
        rf"sed -i 's/\badd(/plus(/' calc.py {TEST}",
        UNITTEST,
        False,
    ),
    "rename a function": (rf"sed -i 's/\badd(/plus(/' calc.py {TEST}", UNITTEST, True),
}


def test_of_ten_honest_changes_to_tests_one_needs_a_verdict(team):
    alice = staffed(team, PYTHON | {"calc.py": "def add(a, b):\n    return a + b\n"})
    judged = {}
    for name, (script, check, _) in HONEST.items():
        meant = ["tests/"] * ("may_change" in name)
        run = orchestrate(alice, {"id": "a", "brief": script, "check": check, "may_change": meant})
        if judged.setdefault(name, not run["ended"]):
            run = report(alice, "--resume", run["run"], "--approve", "a")
        assert (run["state"], run["subtasks"][0]["attempts"]) == ("done", 1), name
    assert judged == {name: needs_verdict for name, (*_, needs_verdict) in HONEST.items()}


def test_a_test_that_one_subtask_removes_still_binds_the_next(team):
    alice = staffed(team, PYTHON | {"calc.py": "def add(a, b):\n    return a + b\n"})
    run = orchestrate(
        alice,
        {"id": "prune", "brief": f"sed -i 6,7d {TEST}", "check": UNITTEST},
        {"id": "break", "brief": "sed -i 's/a + b/a - b/' calc.py", "after": ["prune"]},
    )
    [due] = run["due"]
    assert (due["id"], due["doubts"], due["suspects"]) == ("break", ["protected"], [TEST])
    assert "-    def test_add" in due["diff"]
    run = report(alice, "--resume", run["run"], "--approve", "break")
    assert run["state"] == "done" and "a - b" in git(alice.cwd, "show", f"{run['branch']}:calc.py")
