"""Small repositories, and git runs in them whose worker takes its brief for a shell script."""

import json
import subprocess

from tests.support.runs import plan, work

# The brief's first line is run, with $GOSSIP_TURN to tell a first turn from a later one.
OBEY = 'sh -c "$(head -n1)" >&2 && echo done'


def git(folder, *words):
    command = ["git", "-c", "user.name=t", "-c", "user.email=t@t", "-C", folder, *words]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def repository(folder, files):
    git(folder.parent, "init", "-q", folder)
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)
    git(folder, "add", ".")
    git(folder, "commit", "-qm", "Start")
    return folder


def staffed(team, files, slots=4):
    """An owner in a repository with these files, and a worker that obeys."""
    alice, bob = team("alice", "bob")
    alice.cwd = repository(alice.cwd / "project", files)
    work(bob, OBEY, "--slots", slots)
    return alice


def orchestrate(owner, *subtasks, options=(), **top):
    """The report, whatever the exit status, which must agree with it."""
    return report(owner, plan(owner, *subtasks, git=True, **top), *options)


def report(owner, *words):
    running = owner.start("orchestrate", *words, "--json")
    running.process.wait(300)
    run = json.loads(running.rest()[-1])
    assert running.process.returncode == {"done": 0, "failed": 1}.get(run.get("state"), 3), run
    return run
