"""What a git run costs in a large repository, and what it sends to another machine."""

from gossip.protocol.control.operations.tasks import SendTask
from tests.benchmarks.rig import median_ms, settle, sized, timed
from tests.support.repositories import repository, sh
from tests.support.runs import plan, work

_MORE, _SENT = sized(20, 1), sized(30, 2)  # subtasks
_EDIT = 'read n; echo "y = 2" >> "p0/m0/f$n.py"'
# What a user would write in place of a run. It has no sandbox, and checks out every file each time.
_LOOP = """
for n in $(seq {count}); do
    git worktree add -q -b "task-$n" ../task; cd ../task
    echo $n | sh -c '{edit}'; sh -c true; git commit -qam $n
    cd "$OLDPWD"; git merge -q "task-$n"; git worktree remove ../task
done
"""


def _large(rig, files=20_000):
    """Files of about a kilobyte, 50 to a folder."""
    top = rig.folder / "large"
    for number in range(sized(files, 10)):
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


def loop_ms(rig, files, count=_MORE):
    loop = _LOOP.format(count=count, edit=_EDIT)
    return 1000 * timed(sh, _large(rig, files), loop, rig.env) / count


def subtask_ms(rig, files=20_000, confined=False, more=_MORE):
    """What each further subtask adds to a run: its turn, its check and its commit."""
    rig.settings = "" if confined else rig.settings
    alice, bob = rig.gossip("alice", "bob", together=True)
    alice.cwd = _large(rig, files)
    work(bob, _EDIT, *["--confine"] * confined)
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


def sandbox_ms(rig, turns=_MORE):
    """What `--confine` adds to a task whose command does nothing. The two workers take turns."""
    rig.settings = ""
    alice, free, confined = rig.gossip("alice", "free", "confined", together=True)
    client, seconds = rig.client(alice), {"free": [], "confined": []}
    free.cwd = confined.cwd = repository(rig.folder / "small", env=rig.env)
    work(free, "echo done")
    work(confined, "echo done", "--confine")

    def ask(name):
        task = client.call(SendTask(peer=name, content={"text": "x"}, approval=False, wait=60))
        assert task["state"] == "completed", task

    for _ in range(1 + turns):
        for name, taken in seconds.items():
            taken.append(timed(ask, name))
    return median_ms(seconds["confined"][1:]) - median_ms(seconds["free"][1:])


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
