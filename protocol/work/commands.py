"""Reading a check's command: the scripts that it runs, and the tests that it asks for by name."""

import posixpath
import re
import shlex
from collections.abc import Callable, Iterator, Mapping

_INTERPRETER = re.compile(
    r"(ba|da|z|k)?sh|source|\.|python[\d.]*|pypy[\d.]*|node|nodejs|deno|bun|tsx|ts-node|ruby|perl"
    r"|php|lua|Rscript|pwsh|bats|awk"
)
_PACKAGE_RUNNER = re.compile(r"\b(?:npm|pnpm|yarn|bun)\b[^;&|\n]*")
# Were any word taken for a path, a new test in a folder named `pytest` would count as asked for.
_PATH_LIKE = re.compile(r"[/.]|^_*(test|spec)")
_BUILD_FILES = frozendict(
    {
        "make": ("Makefile", "makefile", "GNUmakefile", "*.mk"),
        "just": ("justfile", "Justfile", ".justfile"),
        "task": ("Taskfile.y*ml",),
        "rake": ("Rakefile",),
        "mvn": ("pom.xml",),
        "gradle": ("*.gradle", "*.gradle.kts"),
        "gradlew": ("*.gradle", "*.gradle.kts"),
        "ctest": ("CMakeLists.txt",),
    }
)
# These run the rest of their line.
_PREFIXES = frozenset(
    {"!", "{", "if", "then", "else", "do", "while", "env", "exec", "time", "timeout", "nice"}
    | {"uv", "poetry", "pdm", "hatch", "pipenv", "npx", "bundle", "run"}
)
_SELECTING = frozenset({"-k", "-t", "-g", "-run", "--grep", "--testNamePattern"}) | {
    "--test-name-pattern"
}


def expanded(command: str, package_scripts: Callable[[], Mapping[str, str]]) -> str:
    """With the lines of the package scripts that it runs, and that those run."""
    lines, left = [command], dict(package_scripts() if _PACKAGE_RUNNER.search(command) else {})
    for line in lines:  # it grows as it is read
        for call in _PACKAGE_RUNNER.findall(line):
            names = [f"{when}{word}" for word in call.split() for when in ("pre", "", "post")]
            lines += [left.pop(name) for name in names if name in left]
    return "\n".join(lines)


def words(command: str) -> list[str]:
    return [word for simple in _simple_commands(command) for word in simple]


def names(command: str) -> set[str]:
    """Every identifier in it, any of which may pick a test."""
    return set(re.findall(r"\w{4,}", command))


def scripts(command: str) -> list[str]:
    """Globs for the files that it runs. A file that it only reads is the work, and is not one."""
    found: list[str] = []
    for simple in _simple_commands(command):
        while simple and (simple[0] in _PREFIXES or re.match(r"\w+=|-|\d", simple[0])):
            simple = simple[1:]
        if not simple:
            continue
        program, *arguments = simple
        name = posixpath.basename(program)
        found += [program] * ("/" in program) + [*_BUILD_FILES.get(name, ())]
        operands = [word for word in arguments if not word.startswith("-") and word != "run"]
        if not operands or not _INTERPRETER.fullmatch(name):
            continue
        if "-m" in arguments[: arguments.index(operands[0])]:
            module = operands[0].replace(".", "/")
            found += [f"{module}.py", f"{module}/__main__.py"]
        elif name.endswith("sh") and "-c" in arguments:
            found += scripts(operands[0])
        else:
            found += operands[:1]
    return [f"**/{path}" for path in map(_inside, found) if path]


def paths(command: str) -> list[str]:
    """Globs for whatever its words could name: a file, a folder or a module."""
    found = []
    for word in words(command):
        name = _inside(word.rpartition("=")[2].partition("::")[0])
        if _PATH_LIKE.search(name) and not name.startswith("-"):
            parts = name.split(".") if "/" not in name else []
            modules = ("/".join(parts[:count]) for count in range(1, len(parts) + 1))
            found += [name, *(f"{module}.py" for module in modules if module)]
    return [f"**/{name}" for name in dict.fromkeys(found)]


def _inside(path: str) -> str:
    """A path without the part that depends on where it was written, if it can be a tracked one."""
    rest = re.sub(r"^(\.\./|\$\{?PWD\}?/)+", "", posixpath.normpath(path))
    return "" if rest in (".", "..") or rest.startswith("/") else rest


def selectors(command: str) -> list[str]:
    """The names by which it picks single tests, as in `-k NAME` and `file::NAME`."""
    found: list[str] = []
    parts = [part for word in words(command) for part in word.split("=", 1)]
    for before, word in zip(["", *parts], parts, strict=False):
        if before in _SELECTING:
            found.append(word.strip("^$"))
        elif "::" in word:
            found.append(word.rpartition("::")[2])
        elif re.fullmatch(r"test_\w+|Test\w+", last := word.rpartition(".")[2]):
            found.append(last)
    return [name for name in found if name]


def _simple_commands(command: str) -> Iterator[list[str]]:
    lexer = shlex.shlex(command, posix=True, punctuation_chars=";&|()\n")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    try:
        tokens = list(lexer)
    except ValueError:  # a lone quote, as in a comment or a here-document
        tokens = command.replace("\n", " ; ").split()
    simple: list[str] = []
    for token in [*tokens, ";"]:
        if token.strip(";&|()\n"):
            simple.append(token)
        else:
            yield simple
            simple = []
