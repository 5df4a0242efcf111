"""Telling a check that cannot run from one that only fails before the work is done."""

import re

from gossip.protocol.work import commands
from gossip.protocol.work.evidence import CheckRun

_NOT_EXECUTABLE, _NOT_FOUND = 126, 127
# A program that was looked for, as shells, make, env, timeout and uv say it.
_NO_PROGRAM = re.compile(
    r"([^\s:]+): (?:command )?not found$|Failed to spawn: `(\S+)`"
    r"|^(?:make\S*|env|timeout|\S*sh(?=.*/)):.* "
    r"[\u2018']?([^\s:'\u2018\u2019]+)[\u2019']?: No such file",
    re.MULTILINE,
)
_DEPENDENCY = re.compile(r"(^|/)(\.?venv|\.?env|node_modules|vendor|\.tox)/|^[/~]")
_RUNNERS = frozenset({"pytest", "mypy", "ruff", "tox", "nox", "coverage", "flake8", "pylint"})
# What a tool says when it was asked for something that is not there, what that is called, and
# where a subtask would add it.
_REFUSALS = (
    (r"python[\d.]*: No module named '?([\w.]+)", "Python has no module {}", "{}"),
    (
        r'(?i)(?:missing script:|error command|script not found) "?([\w:.-]+)',
        "there is no script {}",
        r"package\.json|\bscript",
    ),
    (
        r"No rule to make target [`'\u2018]([^'\u2019]+)['\u2019]\.",
        "make has no target {}",
        "Makefile|target",
    ),
    (
        r"(?:pytest|__main__\.py): error: unrecognized arguments: (\S+)",
        "pytest has no option {}",
        "{}",
    ),
    (r"error: no such command: `(\S+)`", "cargo has no command {}", "{}"),
    (r"(?m)^\S*sh: (?:-c: )?(?:line )?\d+: ([Ss]yntax error.*)", "the shell says {}", "(?i)syntax"),
)


def obstacle(check: CheckRun, briefs: str, has_setup: bool) -> str:
    """Why a check that was tried on the starting commit could never pass, if that is so.

    What is missing is no obstacle if a subtask could supply it: a file in the repository, or
    something that the briefs speak of.
    """
    if not check.status:
        return ""
    for pattern, cause, excuse in _REFUSALS:
        if found := re.search(pattern, check.output):
            name = found[1]
            is_meant = re.search(excuse.format(re.escape(name.rpartition(".")[2])), briefs)
            if not is_meant or (name in _RUNNERS and not has_setup):
                return cause.format(name)
    if check.status == _NOT_EXECUTABLE and not re.search("chmod|executable", briefs):
        return "what it names cannot be executed"
    if found := _NO_PROGRAM.search(check.output):
        name = found[1] or found[2] or found[3]
        is_the_cause = (
            check.status == _NOT_FOUND
            or f"Error {_NOT_FOUND}" in check.output
            or name in commands.words(check.command)
        )
        could_be_written = "/" in name and not _DEPENDENCY.search(name)
        is_installed_later = has_setup and name.rpartition("/")[2] in briefs
        if is_the_cause and not could_be_written and not is_installed_later:
            return f"{name} was not found"
    return ""
