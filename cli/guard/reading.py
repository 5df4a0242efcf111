"""What the guard asks of git. None of it writes to the repository, or takes a lock of git's."""

lazy from collections.abc import Collection, Iterable

from gossip.actors.programs.git import GitFailed, git

_PATIENCE = 4.0  # a harness gives a hook ten seconds
_MAX_PATHSPECS = 200  # git matches each file against each, so beyond this all is cheaper
_READ_ONLY = frozendict({"GIT_OPTIONAL_LOCKS": "0", "GIT_LITERAL_PATHSPECS": "1"})
_RECENT = 20  # commits


class Dirty:
    def __init__(self, tracked: bool, staged: bool = False, base: str = "") -> None:
        self.tracked, self.staged, self.base = tracked, staged, base if base.strip("0") else ""


def _git(checkout: str, *words: str, stdin: bytes = b"") -> bytes:
    return git(checkout, *words, stdin=stdin, env=_READ_ONLY, timeout=_PATIENCE)


def status(checkout: str, paths: Collection[str] | None) -> dict[str, Dirty]:
    """The files that differ from HEAD: all of them, or only of some paths."""
    specs = paths if paths and len(paths) <= _MAX_PATHSPECS else ()
    options = "--porcelain=v2", "-z", "-uall", "--no-renames", "--ignore-submodules=all"
    found = {}
    for line in (
        _git(checkout, "status", *options, "--", *specs).decode(errors="replace").split("\0")
    ):
        if line.startswith("? ") and not line.endswith("/"):
            found[line[2:]] = Dirty(tracked=False)
        elif line.startswith("1 "):
            _, states, *_, base, _, path = line.split(" ", 8)
            found[path] = Dirty(True, states[0] != ".", base)
        elif line.startswith("u "):
            *_, ours, _, path = line.split(" ", 10)
            found[path] = Dirty(True, True, ours)
    return found


def blobs(checkout: str, ids: Iterable[str], largest: int) -> dict[str, bytes]:
    """By id. Those that are missing or too large are left out."""
    if not (wanted := "\n".join({*ids} - {""})):
        return {}
    sizes = _git(checkout, "cat-file", "--batch-check", stdin=wanted.encode()).splitlines()
    small = [w[0] for line in sizes if len(w := line.split()) == 3 and int(w[2]) <= largest]
    output, found, at = _git(checkout, "cat-file", "--batch", stdin=b"\n".join(small)), {}, 0
    for id in small:
        start = output.index(b"\n", at) + 1
        end = start + int(output[at:start].split()[2])
        found[id.decode()], at = output[start:end], end + 1
    return found


def checked_out(checkout: str, path: str, id: str) -> bytes:
    """A blob with its path's line endings and filters. Empty if there is none."""
    try:
        return _git(checkout, "cat-file", "--filters", f"--path={path}", id) if id else b""
    except GitFailed:
        return b""


def committed(checkout: str, paths: Collection[str], since: float) -> dict[str, list[str]]:
    """The blobs that recent commits, on any branch, have given each of some paths."""
    options = "--format=", "--raw", "-z", "--no-abbrev", "--no-renames", f"-{_RECENT}"
    specs = paths if len(paths) <= _MAX_PATHSPECS else ()
    log = _git(
        checkout,
        "log",
        "--ignore-missing",
        "HEAD",
        "--branches",
        *options,
        f"--since=@{since - 1:.0f}",
        "--",
        *specs,
    )
    fields, found = log.decode(errors="replace").split("\0"), dict[str, list[str]]()
    for change, path in zip(fields[::2], fields[1::2], strict=False):
        found.setdefault(path, []).append(change.split()[3])
    return found


def root(checkout: str) -> str:
    """The first commit. With none, or a history too long to walk, files go by their bases alone."""
    try:
        return (
            _git(checkout, "rev-list", "--first-parent", "--max-parents=0", "HEAD").decode().strip()
        )
    except GitFailed:
        return ""
