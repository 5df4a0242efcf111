"""Edits outlast whatever ends a turn, and what is kept is bounded."""

import os
import time

import pytest

from gossip.actors.workspaces import cache, upkeep
from tests.support.repositories import Run, repository, sh


def crash(run, script, subtask="a"):
    """A turn whose process dies before it has collected anything."""
    with run.lend(subtask).workspace as workspace:
        sh(workspace.folder, script)
    return workspace.folder


def test_the_next_turn_goes_on_from_a_crashed_one(checkout, remote):
    run = Run(repository(checkout), remote)
    folder = crash(run, "echo half > half.txt")
    run.land(run.work("test ! -e half.txt; echo two > b.txt", "other"))
    change = run.work("cat half.txt b.txt; pwd; git status -s")
    assert run.said == f"half\ntwo\n{folder}\n?? half.txt\n" and change.files == {"half.txt": "A"}


@pytest.mark.system
def test_only_the_real_conflict_is_left_to_the_worker(checkout, remote):
    run = Run(repository(checkout, "seq 9 > n"), remote)
    run.work("sed -i 's/1/ours/; s/9/fits/' n; : > new")
    run.land(run.work("sed -i s/1/theirs/ n", "other"))
    change = run.work("cat n new")
    assert run.said.count("<<<<<<<") == 1 and run.said.endswith("fits\n") and "in n." in run.note
    assert "conflict markers" in change.objection
    run.land(run.work("sed -i '/^[<=>]/d' n"))
    assert run.stored("n").startswith("theirs\nours\n")


@pytest.mark.system
def test_edits_travel_between_machines_and_the_latest_win(checkout):
    near, far = Run(repository(checkout)), Run(checkout, remote=True)
    near.work("echo first > f")
    for run, other, word in ((far, near, "second"), (near, far, "third")):
        lease = run.lend(offered=[other.patch])
        with lease.workspace as workspace:
            sh(workspace.folder, f"echo {word} >> f")
            run.patch = lease.collect()
    near.land(near.owner.take(near.patch, near.tip, "a"))
    assert near.stored("f") == "first\nsecond\nthird\n"


@pytest.mark.system
def test_what_is_kept_is_bounded_and_can_be_cleared(checkout, monkeypatch):
    run = Run(repository(checkout))
    monkeypatch.setattr(upkeep, "MAX_IDLE", 2)
    run.work("echo kept > f")
    crash(run, "echo half > f", "b")
    busy, *idle = [run.owner.lease(run.tip) for _ in range(5)]
    for workspace in idle:
        workspace.release()

    def states():
        return sorted(each["holds"] for each in upkeep.kept())

    upkeep.prune()
    assert states() == ["edits", "idle", "idle", "in use", "patch"]
    for each in upkeep.kept():
        os.utime(each["path"], (time.time() - 8 * 86400,) * 2)
    upkeep.prune()
    assert states() == ["edits", "in use", "patch"]
    assert sh(busy.folder, "git log --format=%s") == "first\n"
    busy.release()
    upkeep.clear(0, 0)
    assert not any(cache.projects().iterdir())


def test_a_scratch_folder_of_a_dead_process_is_removed(tmp_path):
    (tmp_path / "scratch/dead").mkdir(parents=True)
    with cache.scratch(tmp_path / "scratch") as live, cache.scratch(live.parent) as other:
        assert set(live.parent.iterdir()) == {live, other}
    assert not any(live.parent.iterdir())
