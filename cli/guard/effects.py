"""What a tool call would do to uncommitted files, as far as its words tell."""

import os
from fnmatch import fnmatchcase
lazy from collections.abc import Callable, Iterator, Sequence

from gossip.actors.client.checkouts import Checkout, resolve
lazy from gossip.actors.programs.git import GitFailed, word
lazy from gossip.cli.guard import shell
lazy from gossip.cli.guard.shell import Run
lazy from gossip.protocol.control.answers.edits import KnownEdit

DISCARD, STASH, STAGE, COMMIT = "discard", "stash", "stage", "commit"
OVERWRITE = "overwrite"  # refused only the first time, since its author may not have known
CHANGE = "change"  # never refused
ON_PURPOSE = "GOSSIP_GUARD", "off"  # the variable by which a command says that it is meant

# Which edits a command takes, of those that its paths match.
ALL, TRACKED, UNTRACKED, STAGED = "all", "tracked", "untracked", "staged"

# A command with none of these has no effect that is known here, and the parser is not loaded.
_SIGNS = ("git", ">", "rm", "mv", "cp", "tee", "sed", "perl", "truncate", "unlink")
_GIT_VALUES = ("-c", "-C", "--git-dir", "--work-tree", "--namespace", "--config-env")
# Options that take a value, which must not be mistaken for a path.
_VALUES = frozendict(
    {
        "commit": "-m -F -C -c -t --message --file --author --date --fixup --squash --trailer "
        "--reuse-message --reedit-message --template --cleanup",
        "stash": "-m --message",
        "checkout": "-b -B --orphan",
        "restore": "-s --source",
        "clean": "-e --exclude",
        "sed": "-e -f",
        "truncate": "-s -r",
        "cp": "-t",
        "mv": "-t",
    }
)
_NEVER_ALIASES = {"status", "diff", "log", "show", "branch", "fetch", "push", "grep", "rev-parse"}


class Effect:
    def __init__(
        self,
        verb: str,
        paths: Sequence[str],
        takes: str = ALL,
        *,
        git: str = "",
        checkout: str = "",
        but: Sequence[str] = (),
    ) -> None:
        """Paths are absolute. Those of a `git` command are patterns, within its own checkout."""
        self.verb, self.paths, self.takes, self.but = verb, paths, takes, but
        self.git, self.checkout = git, checkout

    def reaches(self, checkout: str) -> bool:
        if self.git:
            return checkout == self.checkout
        return any(_is_under(p, checkout) or _is_under(checkout, p) for p in self.paths)

    def touches(self, checkout: str, edit: KnownEdit) -> bool:
        tracked, path = edit["tracked"], os.path.join(checkout, edit["path"])
        kinds = {ALL: True, TRACKED: tracked, UNTRACKED: not tracked, STAGED: edit["staged"]}

        def is_in(paths: Sequence[str]) -> bool:
            return any(_is_under(path, p) or (self.git and fnmatchcase(path, p)) for p in paths)

        return kinds[self.takes] and is_in(self.paths) and not is_in(self.but)


class _Arguments:
    def __init__(self, program: str, words: Sequence[str]) -> None:
        self.options: dict[str, str] = {}
        self.operands: list[str] = []
        self.dashed: list[str] | None = None  # the operands after `--`
        valued, rest = _VALUES.get(program, "").split(), iter(words)
        for each in rest:
            if each == "--":
                self.dashed = list(rest)
                self.operands += self.dashed
            elif each.startswith("--"):
                self.options[each.partition("=")[0]] = next(rest, "") if each in valued else ""
            elif each.startswith("-"):
                for at, letter in enumerate(each[1:], 2):
                    is_valued = f"-{letter}" in valued
                    self.options[f"-{letter}"] = (each[at:] or next(rest, "")) if is_valued else ""
                    if is_valued:
                        break
            else:
                self.operands.append(each)

    def has(self, *options: str) -> bool:
        return any(option in self.options for option in options)


def of_command(command: str, folder: str) -> list[Effect]:
    """One that says that it is meant only changes files."""
    if not any(sign in command for sign in _SIGNS):
        return []
    script = shell.Script(command, folder)
    runs = (run for run in script.runs if shell.UNKNOWN not in run.folder)
    found = [e for run in runs for e in (_of_git(run) if run.program == "git" else _of_other(run))]
    if script.variables.get(ON_PURPOSE[0]) == ON_PURPOSE[1]:
        return [Effect(CHANGE, effect.paths) for effect in found if not effect.git]
    return found


def _is_under(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def _files(run: Run, words: Sequence[str]) -> list[str]:
    return [resolve(run.folder, each) for each in words if each and shell.UNKNOWN not in each]


def _of_other(run: Run) -> Iterator[Effect]:
    given = _Arguments(run.program, run.words)
    files = _files(run, given.operands)
    match run.program:
        case "rm" | "unlink":
            deep = given.has("-r", "-R", "--recursive")
            yield Effect(DISCARD, [path for path in files if deep or not os.path.isdir(path)])
            if shell.CHANGED in given.operands:
                yield Effect(DISCARD, _files(run, ["."]))
        case "cp" | "mv" if len(files) == len(given.operands):
            *sources, target = [*files, *_files(run, [given.options.get("-t", "")])] or [""]
            targets = [os.path.join(target, os.path.basename(source)) for source in sources]
            targets = targets if os.path.isdir(target) else [target]
            if sources and not given.has("-n", "--no-clobber"):
                yield Effect(OVERWRITE, [path for path in targets if not os.path.isdir(path)])
            if run.program == "mv":
                yield Effect(OVERWRITE, sources)
        case "tee" if given.has("-a", "--append"):
            yield Effect(CHANGE, files)
        case shell.REDIRECT | "tee" | "truncate":
            yield Effect(OVERWRITE, files)
        case shell.APPEND:
            yield Effect(CHANGE, files)
        case "sed" | "perl" if given.has("-i", "--in-place"):
            yield Effect(CHANGE, [path for path in files if os.path.isfile(path)])


def _of_git(run: Run, is_alias: bool = False) -> Iterator[Effect]:
    folder, words = run.folder, run.words
    while words and words[0].startswith("-"):
        option, *words = words
        option, is_joined, value = option.partition("=")
        if option in _GIT_VALUES and not is_joined and words:
            value, *words = words
        folder = os.path.join(folder, value) if option in ("-C", "--work-tree") else folder
    if not words or shell.UNKNOWN in folder or not (checkout := Checkout.of(folder)):
        return
    name, given = words[0], _Arguments(words[0], words[1:])
    run = shell.Run(os.path.realpath(folder), "git", words)
    if name == "checkout" and given.dashed is None:  # where it is both, a name means the branch
        for first in given.operands[:1]:
            if os.path.isdir(os.path.join(folder, first)) and _ask(
                folder, "branch", "-l", "--", first
            ):
                given.operands.remove(first)
    if name == "worktree":
        if given.operands[:1] == ["remove"] and given.has("-f", "--force"):
            yield Effect(DISCARD, _files(run, given.operands[1:]))
    elif name in _GIT:
        for verb, takes, specs in () if given.has("-h", "--help") else _GIT[name](given):
            paths, but = _pathspecs(run, checkout.path, specs)
            yield Effect(verb, paths, takes, git=name, checkout=checkout.path, but=but)
    elif not is_alias and name not in _NEVER_ALIASES and name.replace("-", "").isalnum():
        alias = _ask(folder, "config", "--get", f"alias.{name}")
        if alias.startswith("!"):
            inner = shell.Script(" ".join([alias[1:], *words[1:]]), checkout.path).runs
        else:
            inner = [shell.Run(folder, "git", [*shell.split(alias), *words[1:]])]
        for each in inner:
            yield from _of_git(each, is_alias=True) if each.program == "git" else _of_other(each)


def _ask(folder: str, *words: str) -> str:
    try:
        return word(folder, *words)
    except GitFailed:
        return ""


def _pathspecs(run: Run, top: str, specs: Sequence[str]) -> tuple[list[str], list[str]]:
    """What git's pathspecs include, and what they exclude."""
    paths: list[str] = []
    but: list[str] = []
    for spec in specs:
        spec, magic = _TOP if spec == shell.CHANGED else spec, ""
        if spec.startswith(":("):
            magic, _, spec = spec.partition(")")
        elif spec.startswith(":"):
            magic, spec = spec[: len(spec) - len(rest := spec.lstrip(":!^/"))], rest
        if shell.UNKNOWN not in spec:
            is_excluded = any(sign in magic for sign in ("!", "^", "exclude"))
            folder = top if "/" in magic or "top" in magic else run.folder
            (but if is_excluded else paths).append(resolve(folder, spec or "."))
    return paths or ([top] if but else []), but


_TOP = ":/"
type _Takings = Iterator[tuple[str, str, Sequence[str]]]  # a verb, which edits, and pathspecs


def _stash(given: _Arguments) -> _Takings:
    named = given.operands[: len(given.operands) - len(given.dashed or ())]
    action = named[0] if named else "push"
    if action in ("push", "save"):
        specs = given.operands[bool(named) :] if action == "push" else []
        takes = ALL if given.has("-u", "-a", "--include-untracked", "--all") else TRACKED
        yield STASH, STAGED if given.has("-S", "--staged") else takes, specs or [_TOP]


def _checkout(given: _Arguments) -> _Takings:
    if given.has("-f", "--force") and not given.dashed and "." not in given.operands:
        yield DISCARD, TRACKED, [_TOP]
    elif not given.has("-b", "-B", "--orphan"):
        yield DISCARD, TRACKED, given.operands if given.dashed is None else given.dashed


def _restore(given: _Arguments) -> _Takings:
    if given.has("-W", "--worktree") or not given.has("-S", "--staged"):
        yield DISCARD, TRACKED, given.operands


def _clean(given: _Arguments) -> _Takings:
    if not given.has("-n", "--dry-run", "-X"):
        yield DISCARD, UNTRACKED, given.operands or ["."]


def _add(given: _Arguments) -> _Takings:
    if not given.has("-n", "--dry-run", "-N", "--intent-to-add"):
        is_whole = given.has("-A", "--all", "-u", "--update")
        takes = TRACKED if given.has("-u", "--update") else ALL
        yield STAGE, takes, given.operands or [_TOP] * is_whole


def _commit(given: _Arguments) -> _Takings:
    if not given.has("--dry-run"):
        yield COMMIT, TRACKED, [_TOP] if given.has("-a", "--all") else given.operands
        if given.has("-i", "--include") or not (given.operands or given.has("-o", "--only")):
            yield COMMIT, STAGED, [_TOP]


def _rm(given: _Arguments) -> _Takings:
    if given.has("-f", "--force") and not given.has("--cached", "-n", "--dry-run"):
        yield DISCARD, TRACKED, given.operands


def _whole_tree(**options: Sequence[str]) -> Callable[[_Arguments], _Takings]:
    """A command that takes every tracked edit when it has one of some options, by verb."""
    return lambda given: ((v, TRACKED, [_TOP]) for v, each in options.items() if given.has(*each))


_GIT: frozendict[str, Callable[[_Arguments], _Takings]] = frozendict(
    {
        "stash": _stash,
        "checkout": _checkout,
        "restore": _restore,
        "clean": _clean,
        "add": _add,
        "stage": _add,
        "commit": _commit,
        "rm": _rm,
        "reset": _whole_tree(discard=["--hard"]),
        "switch": _whole_tree(discard=["-f", "--force", "--discard-changes"]),
        "read-tree": _whole_tree(discard=["-u"]),
        "checkout-index": _whole_tree(discard=["-f", "--force"]),
        "rebase": _whole_tree(discard=["--abort", "--skip"], stash=["--autostash"]),
        "pull": _whole_tree(stash=["--autostash"]),
        "merge": _whole_tree(stash=["--autostash"]),
    }
)
