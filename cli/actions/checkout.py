"""`task checkout`, and collecting from a checkout when its task is answered."""

import io
import os
lazy from copy import replace
lazy from functools import partial
lazy from pathlib import Path

lazy import trio

from gossip.actors.client.home import cache_folder
from gossip.protocol.errors import Refusal
lazy from gossip.actors.client.transfer import Transfer
lazy from gossip.actors.runtime import program
lazy from gossip.actors.workspaces.interactive import Checkout, name_of
lazy from gossip.actors.workspaces.source import git_part
lazy from gossip.protocol.control.answers.tasks import CheckedOut
lazy from gossip.protocol.control.operations.blobs import Content, File
lazy from gossip.protocol.control.operations.tasks import ShowTask
lazy from gossip.protocol.control.operations.work import TakeTurn
lazy from gossip.protocol.work.source import PATCH

_FOLDER = ".gossip"


def check_out(transfer: Transfer, id: str) -> CheckedOut:
    task = transfer.client.call(ShowTask(id=id))["task"]
    if not (taken := transfer.client.call(TakeTurn(id=task))):
        raise Refusal(f"task {task} needs no work of you now; see `gossip task show {task}`")
    if not git_part(taken["brief"]):
        raise Refusal(f"task {task} is not part of a git run, so do it in your own folder")
    here = os.path.realpath(transfer.permissions.path("."))
    if here == os.sep:
        raise Refusal("run this in your own project's folder, where the checkout can be made")
    top = here.partition(f"/{_FOLDER}/")[0]  # it may be in another task's checkout
    new = Path(top, _FOLDER, name_of(task))
    checkout = _find(transfer, task, _homes(here)) or Checkout(task, new, transfer)
    folder, note = program.run(partial(trio.to_thread.run_sync, checkout.open, taken))
    return {"task": task, "checkout": folder, "note": note}


def with_change(transfer: Transfer, id: str, content: Content) -> tuple[Content, Checkout | None]:
    """Attach the change from the task's checkout, if it has one and none is attached."""
    if not (homes := _homes(".")) or any(file.name == PATCH for file in content.files):
        return content, None
    task = transfer.client.call(ShowTask(id=id))["task"]
    checkout = _find(transfer, task, homes)
    if not checkout or not (taken := transfer.client.call(TakeTurn(id=task))):
        return content, None
    blob = transfer.put(io.BytesIO(bytes(checkout.collect(taken))), PATCH)
    return replace(content, files=[File(name=PATCH, blob=blob), *content.files]), checkout


def _find(transfer: Transfer, task: str, homes: list[str]) -> Checkout | None:
    named = (Path(home) for home in homes if os.path.basename(home) == name_of(task))
    return next((it for home in named if (it := Checkout(task, home, transfer)).exists), None)


def _homes(start: str) -> list[str]:
    """The checkouts in and above a folder, and those to which the cache has a link."""
    found = [os.readlink(link) for link in _tasks_in(f"{cache_folder()}/workspaces", True)]
    try:
        folder = os.path.realpath(start)
    except FileNotFoundError:  # it was in a checkout that has been returned
        return found
    while folder != os.sep:
        found += _tasks_in(f"{folder}/{_FOLDER}", False)
        folder = os.path.dirname(folder)
    return found


def _tasks_in(folder: str, are_links: bool) -> list[str]:
    try:
        paths = [f"{folder}/{name}" for name in os.listdir(folder) if name.startswith("task-")]
    except OSError:
        return []
    return [path for path in paths if os.path.islink(path) == are_links]
