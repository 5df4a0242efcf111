"""Listing edits as they now are, and bringing lost ones back."""

import os
import tempfile
from contextlib import suppress
from itertools import count

from gossip.actors.client.blocking import Client
from gossip.actors.client.checkouts import Checkout, resolve
from gossip.actors.client.permissions import Permissions
from gossip.actors.programs.git import GitFailed, git
from gossip.cli.guard import reading
from gossip.cli.guard.look import Look
from gossip.cli.guard.snapshots import DELETED, EXECUTABLE, LINK, Content, Snapshots
from gossip.protocol import pasted
from gossip.protocol.control.operations.edits import ListEdits
from gossip.protocol.errors import Refusal
lazy from gossip.protocol.control.answers.edits import EditList, LostFile, Restored


def current(client: Client) -> EditList:
    for checkout in client.call(ListEdits())["checkouts"]:
        with suppress(GitFailed, OSError):  # what was last seen of it is listed
            Look(client, checkout).take(scan=True)
    return client.call(ListEdits())


def restore(client: Client, permissions: Permissions, id: str) -> Restored:
    """Whatever has been written to a file since is kept too."""
    prefix = pasted.unwrap(id)
    found = [loss for loss in current(client)["lost"] if loss["id"].startswith(prefix)]
    loss = pasted.only(found, prefix, f"no lost edits have the id {id[:64]!r}; see `gossip edits`")
    top = permissions.path(loss["checkout"])
    done: Restored = {
        "id": loss["id"],
        "checkout": top,
        "restored": [],
        "conflicts": [],
        "beside": [],
        "rewritten": [],
        "missing": [],
    }
    paths = {file["path"]: resolve(top, file["path"]) for file in loss["files"]}
    if moved := [name for name, path in paths.items() if path != os.path.join(top, name)]:
        raise Refusal(f"a link has replaced a folder of {moved[0]!r}; remove it, and try again")
    for path in paths.values():
        permissions.path(path)  # a tool may not write to every file of its workspace
    with Snapshots(Checkout(top), client.home) as snapshots:
        for file in loss["files"]:
            name = file["path"]
            if not (kept := snapshots.get(file["snapshot"])):
                done["missing"].append(name)
            elif merged := _merge(top, file, Content.read(paths[name]), kept, loss["who"]):
                _write(paths[name], merged[0])
                done["restored" if merged[1] else "conflicts"].append(name)
            elif kept.kind == DELETED:
                done["rewritten"].append(name)
            else:
                names = (f"{name}.restored{number or ''}" for number in count())
                name = next(n for n in names if not os.path.lexists(os.path.join(top, n)))
                _write(os.path.join(top, name), kept)
                done["beside"].append(name)
    left_alone = paths.keys() - {*done["restored"], *done["conflicts"]}
    Look(client, top).take(paths, restored=loss["id"], left_alone=left_alone)
    return done


def _merge(
    top: str, file: LostFile, now: Content | None, kept: Content, who: str
) -> tuple[Content, bool] | None:
    """With whether it is free of conflicts. None if the two cannot be in one file."""
    if not now:
        return None
    base = reading.checked_out(top, file["path"], file["base"]) if now.data else b""
    if now.data in (base, kept.data):
        return kept, True
    if {now.kind, kept.kind} & {LINK, DELETED} or b"\0" in now.data + kept.data + base:
        return None
    with tempfile.TemporaryDirectory() as folder:
        files = [os.path.join(folder, name) for name in ("now", "base", "kept")]
        for path, data in zip(files, (now.data, base, kept.data), strict=True):
            _write(path, Content(b"", data))
        try:
            git(top, "merge-file", "-L", "as it is now", "-L", "base", "-L", who, *files)
            is_clean = True
        except GitFailed:  # its status is the number of conflicts
            is_clean = False
        with open(files[0], "rb") as result:
            merged = result.read()
    return (Content(kept.kind, merged), is_clean) if is_clean or merged != now.data else None


def _write(path: str, content: Content) -> None:
    if os.path.islink(path) or (content.kind in (LINK, DELETED) and os.path.lexists(path)):
        os.unlink(path)
    if content.kind == DELETED:
        return
    os.makedirs(os.path.dirname(path), exist_ok=True)
    if content.kind == LINK:
        os.symlink(os.fsdecode(content.data), path)
        return
    with open(path, "wb") as file:
        file.write(content.data)
        mode = os.fstat(file.fileno()).st_mode
        os.chmod(path, mode | (mode & 0o444) >> 2 if content.kind == EXECUTABLE else mode & ~0o111)
