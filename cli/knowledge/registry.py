"""A registry: a folder for each key, with its announcement and its insights. Anyone may write one,
so nothing in it counts until its signature and its key have been checked here."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gossip.actors import files
from gossip.actors.programs.git import GitFailed, git
from gossip.cli.context import Context
from gossip.cli.knowledge import insights
from gossip.protocol import pasted
from gossip.protocol.control.operations.signing import DescribeSigner
from gossip.protocol.errors import Malformed, Refusal
from gossip.protocol.keys.records import Announcement, Record
lazy from gossip.protocol.control.answers.insights import Announced

FOLDER, _ANNOUNCEMENT = "gossip-registry", "announcement.json"
_MAX_INSIGHTS, _SHOWN = 1000, 50
_PATIENCE = 120
_URL = re.compile(r"\w+://|[\w.@-]+:")


def _within(root: Path, *parts: str) -> Path:
    """Others commit to the repository, and a link of theirs must not lead us out of it."""
    path = root.joinpath(FOLDER, *parts)
    if Path(os.path.realpath(path)) != path or (path.exists() and not path.is_file()):
        raise Refusal(f"{path} is behind a link, or no plain file; a registry may have neither")
    return path


def write(context: Context, given: str, records: list[str]) -> list[str]:
    if _URL.match(given) and not os.path.isdir(given):
        raise Refusal("a registry is written in a folder: clone it, and give the clone's path")
    root, paths = Path(os.path.realpath(context.path(given))), []
    for text in records:
        record = Record.read(text)
        name = _ANNOUNCEMENT if record.kind == Announcement.KIND else f"insight-{record.id}.json"
        paths.append(_within(root, record.fingerprint, name))
        files.replace(paths[-1], [text.encode()])
    return list(map(str, paths))


@contextmanager
def _fetched(context: Context, given: str) -> Iterator[Path]:
    local = Path(os.path.realpath(context.path(given)))
    is_bare = (local / "HEAD").is_file() and (local / "objects").is_dir()
    if local.is_dir() and not is_bare:
        yield local
        return
    if not is_bare and not _URL.match(given):
        raise Refusal(f"{given} is neither a folder nor a git URL")
    with tempfile.TemporaryDirectory(prefix="gossip-registry-") as clone:
        source = local.as_uri() if is_bare else given
        words, no_lfs = (
            ("clone", "-q", "--depth=1", "--", source, clone),
            {"GIT_LFS_SKIP_SMUDGE": "1"},
        )
        try:
            git(clone, *words, env=no_lfs, timeout=_PATIENCE)
        except GitFailed as error:
            raise Refusal(f"git cannot fetch it: {str(error)[:400]}") from None
        yield Path(os.path.realpath(clone))


def lookup(context: Context, given: str, label: str) -> Announced:
    fingerprint = pasted.unwrap(label)
    if not re.fullmatch("[0-9a-f]{32}", fingerprint):
        raise Refusal("give all 32 digits of the fingerprint; its owner sees them in `gossip id`")
    with _fetched(context, given) as root:
        path = _within(root, fingerprint, _ANNOUNCEMENT)
        if not path.exists():
            raise Refusal(f"{fingerprint} is not announced there; name another with --registry")
        text = context.document(context.open(str(path)), "announcement", insights.MAX_RECORD)
        try:
            record = Record.read(text)
            announcement = record.open(Announcement)
            if record.fingerprint != fingerprint:
                raise Malformed(f"it is signed by another key, {record.fingerprint}")
        except Malformed as error:
            raise Refusal(f"do not rely on that announcement: {error}") from None
        names = sorted(file.name for file in path.parent.glob("insight-*.json"))
        sound = []
        for name in names[:_MAX_INSIGHTS]:
            with suppress(Refusal):
                sound.append(insights.keep(context, str(_within(root, fingerprint, name))))
    live = [view for view in sound if view.pop("live") and view["fingerprint"] == fingerprint]
    live.sort(key=lambda view: -view["issued"])
    return {
        **context.call(DescribeSigner(record=record)),
        "name": record.name,
        "addresses": announcement.addresses,
        "capabilities": announcement.capabilities,
        "insights": live[:_SHOWN],
        "remaining": len(live[_SHOWN:]),
        "ignored": len(names) - len(live),
    }
