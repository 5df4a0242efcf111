"""Whose each uncommitted edit of one checkout is."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import TypedDict

from attrs import define, evolve, field, frozen

from gossip.protocol.edits.calls import ToolCall

MAX_EACH, MAX_EDITS, MAX_LOSSES = 1000, 5000, 20  # edits of one author and of all; losses
KEPT = 7 * 86400.0  # how long a loss can be restored

type Marks = dict[str, str]  # see `marks.py`


class Finding(TypedDict):
    """One file, as a hook has found it."""

    path: str
    changed: float
    stamp: str  # differs whenever the file does
    dirty: bool
    staged: bool
    tracked: bool
    base: str  # its blob in HEAD
    snapshot: str
    marks: Marks | None
    broken: list[str]  # the authors whose edits it no longer holds


@frozen
class Edit:
    """Until a hook has looked at the file, it has no stamp."""

    path: str
    who: str
    since: float
    stamp: str = ""
    staged: bool = False
    tracked: bool = True
    base: str = ""
    snapshot: str = ""
    marks: Marks | None = None


@frozen
class Loss:
    """One author's edits that went at once, by someone else's hand."""

    id: str
    who: str
    time: float
    edits: tuple[Edit, ...]
    by: str = ""  # the session whose tool call was running
    told: bool = False


@define
class Ledger:
    root: str = ""  # the first commit, which tells the same repository elsewhere
    scanned: float = 0.0  # when the last look at the whole checkout began
    index: str = ""  # the stamp of git's index at the last look at every edit
    edits: list[Edit] = field(factory=list)
    losses: list[Loss] = field(factory=list)

    def of(self, who: str) -> list[Edit]:
        return [edit for edit in self.edits if edit.who == who]

    def claim(self, who: str, paths: Iterable[str], now: float) -> bool:
        """An edit tool has written to these. Says whether that is news."""
        new = sorted(set(paths) - {edit.path for edit in self.of(who)})
        self.edits = _bounded([*self.edits, *(Edit(path, who, now) for path in new)])
        return bool(new)

    def apply(
        self,
        findings: Iterable[Finding],
        running: Callable[[Finding], list[ToolCall]],
        now: float,
        id: str,
    ) -> list[Loss]:
        """Take in a look. Returns the new losses, whose ids start with `id`."""
        by_path: dict[str, list[Edit]] = {}
        for edit in self.edits:
            by_path.setdefault(edit.path, []).append(edit)
        lost: dict[str, list[Edit]] = {}
        by = ""
        for found in findings:
            path, kept = found["path"], []
            before = by_path.get(path, [])
            is_new = not before or any(edit.stamp != found["stamp"] for edit in before)
            suspects = running(found) if is_new else []
            for edit in before:
                if edit.who in found["broken"] and not _is_own_doing(edit, found, suspects):
                    lost.setdefault(edit.who, []).append(edit)
                    by = suspects[-1].session if suspects else by
                else:
                    kept.append(edit)
            returned = self._take_back(found)
            is_same = found["snapshot"] and found["snapshot"] in {e.snapshot for e in before}
            author = "" if returned or is_same or not suspects else suspects[-1].who
            for edit in returned or [Edit(path, author, found["changed"])] * bool(author):
                kept += [edit] * all(edit.who != other.who for other in kept)
            by_path[path] = [_as_found(edit, found) for edit in kept if found["dirty"]]
        self.edits = _bounded([edit for edits in by_path.values() for edit in edits])
        new = [Loss(f"{id}{at:x}", who, now, (*lost[who],), by) for at, who in enumerate(lost)]
        recent = [loss for loss in self.losses if loss.edits and loss.time > now - KEPT]
        self.losses = [*recent, *new][-MAX_LOSSES:]
        return new

    def restored(self, id: str, findings: Iterable[Finding], left_alone: Iterable[str]) -> None:
        """A loss has been put back, perhaps merged, and its files are their author's again."""
        found = {each["path"]: each for each in findings}
        for loss in [loss for loss in self.losses if loss.id == id]:
            self.losses.remove(loss)
            had = {edit.path for edit in self.of(loss.who)}.union(left_alone)
            self.edits += [edit for edit in loss.edits if edit.snapshot and edit.path not in had]
        self.edits = [_as_found(e, found[e.path]) if e.path in found else e for e in self.edits]

    def _take_back(self, found: Finding) -> list[Edit]:
        """Lost edits that have come back by themselves, as after `git stash pop`."""
        back: list[Edit] = []
        for at, loss in enumerate(self.losses if found["snapshot"] else ()):
            same = [
                e for e in loss.edits if (e.path, e.snapshot) == (found["path"], found["snapshot"])
            ]
            if same:
                back += same
                self.losses[at] = evolve(loss, edits=(*(e for e in loss.edits if e not in same),))
        return back


def _bounded(edits: list[Edit]) -> list[Edit]:
    """A flood of new files costs only its own author's records, and untracked ones first."""
    counts, kept = Counter[str](), list[Edit]()
    for edit in sorted(edits, key=lambda edit: (edit.tracked, edit.since), reverse=True):
        counts[edit.who] += 1
        kept += [edit] * (counts[edit.who] <= MAX_EACH)
    return sorted(kept[:MAX_EDITS], key=lambda edit: (edit.path, edit.who))


def _is_own_doing(edit: Edit, found: Finding, suspects: list[ToolCall]) -> bool:
    """In doubt it is a loss, which costs only a notice."""
    if not suspects or suspects[-1].who != edit.who:
        return False
    call, is_only = suspects[-1], all(other.who == edit.who for other in suspects)
    is_meant = found["dirty"] or call.names("git") or call.names("rm")
    return call.names(edit.path) or (is_only and is_meant)


def _as_found(edit: Edit, found: Finding) -> Edit:
    return Edit(
        edit.path,
        edit.who,
        edit.since,
        *(found["stamp"], found["staged"], found["tracked"]),
        base=found["base"],
        snapshot=found["snapshot"],
        marks=found["marks"],
    )
