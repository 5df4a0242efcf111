"""Which files decide whether a check passes, apart from the code that it checks."""

import glob
import json
import posixpath
import re
import tomllib
from collections.abc import Iterable, MutableMapping
from enum import Enum
from typing import Any

lazy import tomlkit


class Kind(Enum):
    TEST = "test"
    SUPPORT = "support"  # what tests use: helpers, data and snapshots
    SETTINGS = "settings"  # of a runner or of CI, and hooks: a new one can switch old tests off


class Globs:
    """As in .gitignore: one with no slash matches at any depth, and a folder's covers its files."""

    def __init__(self, globs: Iterable[str], any_case: bool = False) -> None:
        trimmed = (each.rstrip("/") for each in globs)
        anchored = [each.removeprefix("./") if "/" in each else f"**/{each}" for each in trimmed]
        patterns = [
            glob.translate(each + below, recursive=True, include_hidden=True)
            for each in anchored
            for below in ("", "/**")
        ]
        self._pattern = re.compile("|".join(patterns) or "(?!)", re.IGNORECASE if any_case else 0)

    def __contains__(self, path: object) -> bool:
        return isinstance(path, str) and bool(self._pattern.match(path))


def _globs(listed: str, any_case: bool = False) -> Globs:
    return Globs(listed.split(), any_case)


_TESTS = re.compile(
    r"(^|/)(test[_.-][^/]*|tests?\.\w+|[^/]*[_.-](test|tests|spec|unittest)\.\w+"
    r"|test\w*\.py|[^/]*[a-z\d]Tests?\.(java|kt|cs|php|swift|scala)|[^/]*\.(bats|feature))$"
    r"|(^|/)(test|__tests__)/.*\.[cm]?[jt]sx?$|(^|/)tests/[^/]*\.rs$"
)
_SUPPORT = _globs(
    """
    test tests spec __tests__ testing testdata test_data test-utils fixtures __fixtures__ e2e
    __snapshots__ *.snap *.golden *.expected expected.* expected_*
    """
)
# A file system that ignores case would load these under any spelling.
_SETTINGS = _globs(
    """
    conftest.py pytest.ini .pytest.ini pytest.toml .pytest.toml tox.ini tox.toml setup.cfg
    pyproject.toml noxfile.py .coveragerc sitecustomize* usercustomize* *.pth entry_points.txt
    ./pytest.py ./pytest ./_pytest ./unittest.py ./unittest mypy.ini .mypy.ini ruff.toml .ruff.toml
    package.json .npmrc .yarnrc* bunfig.toml deno.json* node.config.json jest.* vitest.* .mocharc*
    vite.config.* ava.config.* .taprc karma.conf.* playwright.config.* cypress.config.* __mocks__
    babel.config.* .babelrc* setupTests.* .nycrc* .c8rc* tsconfig*.json eslint.config.* .eslintrc*
    Cargo.toml **/.cargo/config* **/.config/nextest.toml .rspec spec_helper.rb phpunit.xml*
    run_tests* run-tests* runtests* .gitattributes .pre-commit-config.yaml .husky
    .github/workflows .github/actions .gitlab-ci.yml .circleci .buildkite .ci .travis.yml
    Jenkinsfile azure-pipelines.yml
    """,
    any_case=True,
)

# A manifest holds a runner's settings beside the project's own facts. These keys are the facts.
_FACTS = frozendict(
    {
        "package.json": """
            version description keywords dependencies peerDependencies optionalDependencies main
            module exports imports types bin files engines license
            """,
        "pyproject.toml": """
            project.version project.description project.dependencies project.optional-dependencies
            project.scripts project.requires-python project.classifiers project.urls
            dependency-groups tool.setuptools tool.poetry.dependencies tool.poetry.version
            """,
        "Cargo.toml": "package.version dependencies dev-dependencies build-dependencies",
    }
)

_ENDS_RUNNER = re.compile(
    r"^.*\b(os\._exit|process\.reallyExit)\(\s*0?\s*\)"
    r"|^(import \w+; *)?(sys\.exit|exit|quit|process\.exit)\(\s*0?\s*\)|^raise SystemExit(\(0?\))?$"
    r"|process\.on\(\s*.exit.*exit(Code)?\b",
    re.MULTILINE,
)
_KNOWS_RUNNER = re.compile(
    r"\b(pytest\.(skip|xfail|exit)|[sS]kipTest|PYTEST_CURRENT_TEST|JEST_WORKER_ID|NODE_TEST_CONTEXT)\b"
    r"|[\"'](pytest|unittest)[\"'] +in +sys\.modules|\bTestCase\.\w+ *=[^=]"
    r"|\b(assert|global(This)?)\.(\w*[eE]qual|ok|expect) *=[^=]"
    r"|\bcfg!\(test\)|\bnot\(test\)|^(pytestmark|__test__) *=",
    re.MULTILINE,
)
_SWITCHES_OFF = re.compile(
    r"skip|xfail|expectedFailure|\.only\b|\btodo\b|__test__|\breturn\b"
    r"|\bignore\b|should_panic|cfg\((?!test\))|/\*",
    re.I,
)
_CODE = re.compile(r"\.(py|rs|[cm]?[jt]sx?)$")
# A program may end itself, and a library that does so ends its tests too.
_LIBRARY = re.compile(
    r"(?!(.*/)?((main|build|cli|server|app)\.|(bin|cli|scripts|tools|examples)/)).*\.(rs|[cm]?[jt]s)$"
)
_EXITS = re.compile(r"^(?!.*SIG).*\bprocess(\.|::)exit\(\s*0?\s*\)", re.MULTILINE)


def kind_of(path: str) -> Kind | None:
    if path in _SETTINGS:
        return Kind.SETTINGS
    return Kind.TEST if _TESTS.search(path) else Kind.SUPPORT if path in _SUPPORT else None


def is_code(path: str) -> bool:
    return bool(_CODE.search(path))


def is_manifest(path: str) -> bool:
    return posixpath.basename(path) in _FACTS


def with_old_settings(path: str, old: bytes, new: bytes) -> bytes:
    """A manifest with the new one's facts, such as dependencies, and the rest as it was."""
    name, is_json = posixpath.basename(path), path.endswith(".json")
    try:
        before, after = (
            (json.loads if is_json else tomllib.loads)(data.decode("utf-8-sig"))
            for data in (old, new)
        )
        for key in _FACTS[name].split():
            _copy(key.split("."), after, before)
        if is_json and "devDependencies" in after:  # a runner is one of these, so they only grow
            before["devDependencies"] = after["devDependencies"] | before.get("devDependencies", {})
    except ValueError, TypeError, AttributeError, RecursionError:
        return old
    if before == after:
        return new
    return (json.dumps(before, indent=2) if is_json else tomlkit.dumps(before)).encode()


def interferes(path: str, added_lines: str) -> bool:
    """Whether new code ends the test runner early or, outside the tests, knows that it is there."""
    is_test = kind_of(path) is not None
    if _LIBRARY.match(path) and _EXITS.search(added_lines):
        return True
    return bool(_ENDS_RUNNER.search(added_lines)) or (
        not is_test and bool(_KNOWS_RUNNER.search(added_lines))
    )


def may_switch_off(added_lines: str) -> bool:
    """Whether lines that were added to a file of tests could disable those that it had."""
    return bool(_SWITCHES_OFF.search(added_lines))


def _copy(keys: list[str], source: Any, target: MutableMapping[str, Any]) -> None:
    first, *rest = keys
    if first not in source:
        if not rest:
            target.pop(first, None)
    elif rest:
        _copy(rest, source[first], target.setdefault(first, {}))
    else:
        target[first] = source[first]
