"""What a git run costs in a large repository, and what it sends to another machine."""

from tests.benchmarks.rig import settle, sized, timed
from tests.support.repositories import repository, sh
from tests.support.runs import plan, work

_MORE, _SENT = sized(20, 1), sized(30, 2)  # subtasks


def _large(rig):
    """20,000 files of about a kilobyte, in 400 folders."""
    top = rig.folder / "large"
    for number in range(sized(20_000, 10)):
        folder = top / f"p{number // 1000}" / f"m{number // 50}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"f{number}.py").write_text(f"# {number}\n" + "x = 1\n" * 200)
    return repository(top, "git config gc.auto 0", "git gc -q; sync", rig.env)


def _chain(agent, count, **more):
    """Each subtask comes after the last, so that none hides the cost of another."""
    after = [[], *([str(n)] for n in range(count - 1))]
    subtasks = [{"id": str(n), "brief": f"{n}\n", "after": after[n], **more} for n in range(count)]
    return plan(agent, *subtasks, git=True)


def worktree_ms(rig):
    return 1000 * timed(sh, _large(rig), "git worktree add -q --detach ../other", rig.env)


def subtask_ms(rig, more=_MORE):
    """What each further subtask adds to a run: its turn, its check and its commit."""
    alice, bob = rig.gossip("alice", "bob", together=True)
    alice.cwd = _large(rig)
    work(bob, 'read n; echo "y = 2" >> "p0/m0/f$n.py"')
    _, short, long = (
        timed(alice.run, "orchestrate", _chain(alice, count, check="true"))
        for count in (2, 2, 2 + more)
    )
    return 1000 * (long - short) / more


def slow_checks(rig):
    """A whole run, as a share of its checks in a row. It starts with no workspace.

    Each check is distinct, so each also runs on the starting commit and on the last one.
    """
    count, workers, seconds = sized((16, 8, 5), (2, 1, 0.1))
    alice, *others = rig.gossip("alice", *(f"w{n}" for n in range(workers)), together=True)
    alice.cwd = repository(rig.folder / "small", env=rig.env)
    (alice.home / "config.toml").unlink()  # so that the checks are confined, as by default
    for agent in others:
        work(agent, 'read n; echo "$n" > "$n.txt"')
    subtasks = [
        {"id": str(n), "brief": f"{n}\n", "check": f"sleep {seconds}; test -f {n}.txt"}
        for n in range(count)
    ]
    settle()
    return timed(alice.run, "orchestrate", plan(alice, *subtasks, git=True)) / (count * seconds)


def bytes_sent(rig, count=_SENT, size=200_000):
    """All that the worker's home is sent, which is its blobs less the patches that it made."""
    alice, bob = rig.gossip("alice", "bob")
    alice.cwd = repository(rig.folder / "small", env=rig.env)
    work(bob, f'read n; head -c {size} /dev/urandom > "$n.bin"')
    run = alice.json("orchestrate", _chain(alice, count), "--workers", "bob")
    results = (bob.json("task", "show", subtask["task"]) for subtask in run["subtasks"])
    made = sum(file["size"] for task in results for file in task["result_files"])
    held = sum(path.stat().st_size for path in (bob.home / "blobs").rglob("*") if path.is_file())
    return (held - made) / (count * size)
