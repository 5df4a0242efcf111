"""One look at a checkout: what has changed, a snapshot of it, and whose edits are gone."""

import os
import time
lazy from collections.abc import Collection

from gossip.actors.client.checkouts import Checkout
from gossip.protocol.control.operations.edits import BeginLook, EndLook, ForgetCheckout
lazy from gossip.actors.client.blocking import Client
lazy from gossip.cli.guard import reading
lazy from gossip.cli.guard.reading import Dirty
lazy from gossip.cli.guard.snapshots import DELETED, MAX_FILE, Content, Snapshots
lazy from gossip.protocol.control.answers.edits import KnownEdit, LookPlan
lazy from gossip.protocol.edits import marks
lazy from gossip.protocol.edits.ledger import Finding

_MAX_FILES = 2000  # new ones, in one look
_MAX_TIME = 2.0  # for reading files; the rest wait for the next look


class Look:
    """It `is_busy` if another agent's command may have changed files that nobody has seen."""

    def __init__(self, client: Client, checkout: str, session: str = "") -> None:
        self._client, self._session, self.checkout = client, session, checkout
        self.edits: list[KnownEdit] = []
        self.is_busy, self.notice = False, ""

    def take(
        self,
        paths: Collection[str] = (),
        *,
        scan: bool = False,
        quick: bool = False,
        restored: str = "",
        left_alone: Collection[str] = (),
    ) -> None:
        """Look at some paths, at known edits that may have changed, and at all if that is due.

        Staging and committing change the index and no file, which a `quick` look does not notice.
        """
        if not os.path.lexists(os.path.join(self.checkout, ".git")):
            self._client.call(ForgetCheckout(checkout=self.checkout))
            return
        checkout = Checkout(self.checkout)
        begin = BeginLook(checkout=self.checkout, session=self._session)
        if self._due(checkout, self._client.call(begin), paths, scan, quick) == set():
            return  # as most looks end: with no lock taken, and no git run
        with Snapshots(checkout, self._client.home) as snapshots:
            began, plan = time.time(), self._client.call(begin)
            index = _stamp(os.path.join(checkout.git_folder, "index"))[0]
            if (due := self._due(checkout, plan, paths, scan, quick)) == set():
                return
            findings, is_whole = _Reader(self.checkout, plan, snapshots).findings(due)
            end = EndLook(
                checkout=self.checkout,
                session=self._session,
                findings=findings,
                scanned=began if due is None and is_whole else 0,
                root=plan["root"] or (reading.root(self.checkout) if findings else ""),
                index=index if is_whole and (due is None or not quick) else "",
                restored=restored,
                left_alone=(*left_alone,),
            )
            looked = self._client.call(end)
            snapshots.keep_only(set(looked["keep"]))
        self.is_busy &= due is not None
        self.edits, self.notice = looked["edits"], looked["notice"] or self.notice

    def _due(
        self, checkout: Checkout, plan: LookPlan, paths: Collection[str], scan: bool, quick: bool
    ) -> set[str] | None:
        """The paths to ask git about, or None for all."""
        self.edits, self.is_busy = plan["edits"], plan["is_busy"]
        if scan or plan["scan"]:
            return None
        is_same = quick or plan["index"] == _stamp(f"{checkout.git_folder}/index")[0]
        return {*paths} | {
            edit["path"]
            for edit in plan["edits"]
            if not is_same or edit["stamp"] != _stamp(f"{self.checkout}/{edit['path']}")[0]
        }


class _Reader:
    def __init__(self, checkout: str, plan: LookPlan, snapshots: Snapshots) -> None:
        self._checkout, self._since, self._snapshots = checkout, plan["since"], snapshots
        self._known: dict[str, list[KnownEdit]] = {}
        for edit in plan["edits"]:
            self._known.setdefault(edit["path"], []).append(edit)
        self._blobs: dict[str, bytes] = {}

    def findings(self, paths: set[str] | None) -> tuple[list[Finding], bool]:
        """With whether there was time for them all."""
        dirty = reading.status(self._checkout, paths)
        known = [path for path in self._known if paths is None or path in paths]
        stamps = {path: _stamp(os.path.join(self._checkout, path)) for path in (*known, *dirty)}
        recent = (p for p in dirty if stamps[p][1] >= self._since or p in (paths or ()))
        new = [path for path in recent if path not in self._known]
        findings = [_finding(p, *stamps[p], dirty.get(p)) for p in (*known, *new[:_MAX_FILES])]
        changed = [found for found in findings if not self._is_as_known(found)]
        bases = [
            e["base"] for found in changed for e in (found, *self._known.get(found["path"], ()))
        ]
        self._blobs = reading.blobs(self._checkout, bases, MAX_FILE)
        deadline, unread = time.monotonic() + _MAX_TIME, set()
        for found in changed:
            if time.monotonic() < deadline:
                self._read(found)
            else:
                unread.add(found["path"])
        self._excuse_committed([found for found in changed if found["broken"]])
        return [found for found in findings if found["path"] not in unread], not unread

    def _is_as_known(self, found: Finding) -> bool:
        """If so, it takes on what is known of its content."""
        edits = self._known.get(found["path"], [])
        if not edits or any(edit["stamp"] != found["stamp"] for edit in edits):
            return False
        found["snapshot"], found["marks"] = edits[0]["snapshot"], edits[0]["marks"]
        return not found["dirty"] or found["base"] == edits[0]["base"]

    def _read(self, found: Finding) -> None:
        now = Content.read(os.path.join(self._checkout, found["path"]))
        if now and found["dirty"]:
            found["snapshot"] = self._snapshots.put(now)
            base = self._blobs.get(found["base"], b"")
            found["marks"] = marks.of(base, None if now.kind == DELETED else now.data)
        for edit in self._known.get(found["path"], ()):
            if edit["stamp"] and not self._holds(edit, now, found["dirty"]):
                found["broken"].append(edit["who"])

    def _holds(self, edit: KnownEdit, now: Content | None, is_dirty: bool) -> bool:
        edited = self._snapshots.get(edit["snapshot"])
        if not edited or not now:
            return is_dirty
        if DELETED in (edited.kind, now.kind):
            return edited.kind == now.kind
        base = self._blobs.get(edit["base"], b"")
        return edited.data == now.data or (is_dirty and marks.survives(base, edited.data, now.data))

    def _excuse_committed(self, broken: list[Finding]) -> None:
        """An edit that a commit holds is not lost, even if that is on another branch."""
        if not broken:
            return
        edits = [edit for found in broken for edit in self._known[found["path"]]]
        since = min(edit["since"] for edit in edits)
        versions = reading.committed(self._checkout, {edit["path"] for edit in edits}, since)
        texts = reading.blobs(self._checkout, (b for bs in versions.values() for b in bs), MAX_FILE)
        for found in broken:
            ids = versions.get(found["path"], ())
            kept = [Content(b"", texts[id]) if id in texts else Content(DELETED) for id in ids]
            for edit in self._known[found["path"]]:
                is_kept = any(self._holds(edit, content, is_dirty=True) for content in kept)
                if is_kept and edit["who"] in found["broken"]:
                    found["broken"].remove(edit["who"])


def _finding(path: str, stamp: str, changed: float, dirty: Dirty | None) -> Finding:
    return {
        "path": path,
        "changed": changed,
        "stamp": stamp,
        "dirty": dirty is not None,
        "staged": bool(dirty and dirty.staged),
        "tracked": bool(dirty and dirty.tracked),
        "base": dirty.base if dirty else "",
        "snapshot": "",
        "marks": None,
        "broken": [],
    }


def _stamp(path: str) -> tuple[str, float]:
    """With when it last changed. For a deleted file, that is when its folder did."""
    try:
        status = os.lstat(path)
    except OSError:
        return "deleted", _stamp(os.path.dirname(path))[1]
    return f"{status.st_ctime_ns:x} {status.st_size:x} {status.st_ino:x}", status.st_ctime
