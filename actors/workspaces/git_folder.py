"""A workspace's own `.git`, for the worker and the check. It is made anew for each, and never read.

It has the history of one commit, and its tags. The user's objects are not borrowed, since they
include stashes and other branches: the history is packed once for a run, and shared.
"""

import json
import os
import shutil
from contextlib import suppress
from pathlib import Path

lazy import psutil

from gossip.actors.workspaces import cache
from gossip.actors.workspaces.repository import Repository

_COPIED = (
    *("filter.", "diff.", "merge.", "user.name", "user.email", "core.autocrlf", "core.eol"),
    *("core.filemode", "core.ignorecase", "core.symlinks", "core.precomposeunicode"),
)
_MAX_PACKS = 32
_MAX_RECENT = 8


def history(repository: Repository, parent: Path, run: str, start: str) -> Path:
    """A folder with the objects and tags that lead to a run's first commit."""
    folder = parent / cache.name_for(run, start)
    parent.mkdir(parents=True, exist_ok=True)
    with cache.Lock(parent, wait=True):
        if not (folder / "start").exists():
            cache.remove(folder)
            _pack_history(repository, folder, start)
        os.utime(folder)
    return folder


def _pack_history(repository: Repository, folder: Path, start: str) -> None:
    (folder / "objects/pack").mkdir(parents=True)
    (folder / "shallow").write_bytes(shallow := _read(repository.common_dir / "shallow"))
    listing = "for-each-ref", f"--merged={start}", "--format=%(objectname) %(refname)", "refs/tags"
    (folder / "packed-refs").write_bytes(tags := repository.git(*listing))
    wanted = [start, *(line.split()[0].decode() for line in tags.splitlines())]
    for marker in sorted(folder.parent.glob("*/start"), key=os.path.getmtime, reverse=True)[:4]:
        held, earlier = [*marker.parent.glob("objects/pack/*.idx")], marker.read_text()
        is_alike = len(held) < _MAX_PACKS and _read(marker.with_name("shallow")) == shallow
        if (
            is_alike
            and repository.resolve(f"{earlier}^0")
            and repository.is_ancestor(earlier, start)
        ):
            _link_packs(marker.parent, folder)
            wanted.append(f"^{earlier}")
            break
    _pack(repository, folder, wanted)
    (folder / "lfs").symlink_to(lfs_store(repository))  # git-lfs looks beside borrowed objects
    (folder / "start").write_text(start)


def lfs_store(repository: Repository) -> Path:
    return repository.common_dir / repository.config.get("lfs.storage", "lfs")


def write(repository: Repository, own: Path, shared: Path, commit: str, index: Path) -> Path:
    """`shared` is the run's history, and `index` one that matches the commit.

    Returns the folder beside the index from which it borrows the run's own commits.
    """
    cache.remove(own)
    cache.remove(later := Path(f"{index}.commits"))
    (later / "objects/pack").mkdir(parents=True)
    if commit != (start := (shared / "start").read_text()):
        _link_commits(repository, shared, start, commit, later)
    for folder in ("objects/info", "refs", "info"):
        (own / folder).mkdir(parents=True)
    (own / "HEAD").write_text(f"{commit}\n")
    (own / "config").write_bytes(_config(repository, commit))
    (own / "objects/info/alternates").write_bytes(os.fsencode(f"{shared}/objects\n{later}/objects"))
    for name in ("packed-refs", "shallow"):
        if (shared / name).stat().st_size:
            shutil.copy(shared / name, own)
    for name, rules in (("exclude", "ignore"), ("attributes", "attributes")):
        both = _global_rules(repository, rules), _read(repository.common_dir / "info" / name)
        (own / "info" / name).write_bytes(b"\n".join(both))
    if (keys := repository.git_dir / "git-crypt").is_dir():  # or its filter fails every command
        shutil.copytree(keys, own / "git-crypt")
    shutil.copy2(index, own / "index")
    return later


def _link_commits(repository: Repository, shared: Path, start: str, commit: str, to: Path) -> None:
    """The packs of recent commits are kept, so that each new one costs only its change."""
    # They are not synced to disk, so none is trusted after a restart.
    recent = shared.with_name(f"{shared.name}-{psutil.boot_time():.0f}")
    recent.mkdir(exist_ok=True)
    with cache.Lock(recent, wait=True):
        if not (recent / commit).exists():
            cache.remove(draft := recent / "draft")
            listing = "rev-list", f"-{_MAX_RECENT}", commit, f"^{start}", "--"
            for earlier in repository.word(*listing).split():
                if 0 < len([*(recent / earlier).glob("objects/pack/*.idx")]) < _MAX_PACKS:
                    _link_packs(recent / (start := earlier), draft)
                    break
            _pack(repository, draft, [commit, f"^{start}"], "core.fsync=none")
            draft.rename(recent / commit)
        os.utime(recent / commit)
        _link_packs(recent / commit, to)
        for old in sorted(recent.iterdir(), key=os.path.getmtime)[:-_MAX_RECENT]:
            cache.remove(old)


def _link_packs(source: Path, target: Path) -> None:
    (target / "objects/pack").mkdir(parents=True, exist_ok=True)
    for pack in source.glob("objects/pack/*"):
        (target / "objects/pack" / pack.name).hardlink_to(pack)


def _pack(repository: Repository, into: Path, revisions: list[str], *settings: str) -> None:
    repository.git(
        *("pack-objects", "-q", "--revs", "--non-empty", "--window=0", "--delta-base-offset"),
        *("--missing=allow-promisor", str(into / "objects/pack/pack")),
        stdin="".join(f"{revision}\n" for revision in revisions).encode(),
        env=repository.writing_to(into / "objects"),
        settings=settings,
    )


def shared_settings(repository: Repository) -> dict[str, str]:
    """Those that say how files are checked out and compared. Remotes and logins stay behind."""
    return {key: value for key, value in repository.config.items() if key.startswith(_COPIED)}


def _config(repository: Repository, commit: str) -> bytes:
    settings = {"user.name": "gossip", "user.email": "gossip@gossip.invalid", "gc.auto": "0"}
    if len(commit) > 40:
        settings |= {"core.repositoryformatversion": "1", "extensions.objectformat": "sha256"}
    lines = []
    for key, value in (settings | shared_settings(repository)).items():
        section, _, name = key.rpartition(".")
        section, _, subsection = section.partition(".")
        heading = f"{section} {_quoted(subsection)}" if subsection else section
        lines.append(f"[{heading}]\n\t{name} = {_quoted(value)}\n")
    return os.fsencode("".join(lines))


def _quoted(value: str) -> str:
    return json.dumps(value, ensure_ascii=False)


def _global_rules(repository: Repository, kind: str) -> bytes:
    """A confined program cannot read these in the user's home folder."""
    key = "core.excludesfile" if kind == "ignore" else "core.attributesfile"
    usual = os.path.join(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "git", kind)
    named = os.path.expanduser(repository.config.get(key, usual))
    return _read((repository.checkout or repository.git_dir) / named)


def _read(path: Path) -> bytes:
    with suppress(OSError):  # git does without it too
        return path.read_bytes()
    return b""
