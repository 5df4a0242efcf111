"""A change as its judge sees it: the list of files first, and every cut marked. It blocks."""

from collections.abc import Collection

from gossip.actors.client.blocking import Client
from gossip.actors.verifier.branch import RunBranch
from gossip.actors.verifier.examination import printable
from gossip.actors.workspaces.repository import Repository
from gossip.protocol import text
from gossip.protocol.control.answers.runs import BranchView, DueView

_FILES_LISTED, _FILES_SHOWN = 300, 60
_WORDS = frozendict({"D": "deleted", "T": "retyped", "M": "changed", "A": "added"})


def exhibit_of(
    branch: RunBranch, view: BranchView, due: DueView, room: int, client: Client
) -> tuple[str, int]:
    """A result that has landed is in doubt for what the whole run did, so that is what is shown."""
    if due["has_landed"]:
        return exhibit(branch.repository, view["accepted"], branch.tip, due["suspects"], room)
    change = branch.change(due, client)
    return exhibit(branch.repository, change.base, change.tree, due["suspects"], room)


def exhibit(
    repository: Repository, old: str, new: str, suspects: Collection[str], room: int
) -> tuple[str, int]:
    """About `room` characters, shared among the files, and the size of the whole diff."""
    found = repository.differences(old, new)
    order = [*_WORDS]
    paths = sorted(found, key=lambda p: (p not in suspects, order.index(found[p].status), p))
    listed = [f"{_WORDS[found[path].status]:8}{text.line(printable(path))}" for path in paths]
    if left := len(listed[_FILES_LISTED:]):
        listed[_FILES_LISTED:] = [f"[cut: {left:,} more files are not listed]"]
    diffs = [_diff(repository, old, new, path) for path in paths[:_FILES_SHOWN]]
    share = _share([len(diff) for diff in diffs], room)
    shown = [_cut(diff, share, path) for diff, path in zip(diffs, paths, strict=False)]
    if left := len(paths[_FILES_SHOWN:]):
        shown.append(f"[cut: the changes to {left:,} more files are not shown]")
    size = len(repository.git("diff-tree", "-p", old, new, "--"))
    return "\n".join([*listed, "", *shown]).strip() or "No file is changed.", size


def _diff(repository: Repository, old: str, new: str, path: str) -> str:
    words = "diff-tree", "-p", "--no-renames", old, new, "--", f":(top,literal){path}"
    return repository.git(*words).decode(errors="replace").removesuffix("\n")


def _share(sizes: list[int], room: int) -> int:
    """The most that any one may take, when the small ones leave their share to the large."""
    for done, size in enumerate(sorted(sizes)):
        if size > (share := room // (len(sizes) - done)):
            return share
        room -= size
    return max(sizes, default=0)


def _cut(diff: str, share: int, path: str) -> str:
    if len(diff) <= share:
        return diff
    kept = diff[:share].rpartition("\n")[0]
    mark = f"[cut: {len(diff) - len(kept):,} more characters of {text.line(printable(path))}]"
    return text.lines(kept, mark)
