"""What only a supervisor can do for Codex, whose hooks can neither wait nor see their terminal."""

import os
import subprocess
from contextlib import suppress

import trio
lazy import psutil

from gossip.actors.sessions import processes
from gossip.actors.store.sessions import Host

_QUEUE_TIME = 20.0
_FINDS_ITSELF_BY = ("HOME", "CODEX_HOME", "PATH", "TMPDIR", "XDG_RUNTIME_DIR")


async def queue(host: Host, thread: str, notice: str) -> bool:
    """The system says where Codex is; no client does."""
    with suppress(psutil.Error, OSError), trio.move_on_after(_QUEUE_TIME):
        process = psutil.Process(host.pid)
        program, theirs = process.exe(), process.environ()
        is_watched = not is_daemon(host) or terminals("")
        if (
            is_watched
            and processes.is_alive(host)
            and os.path.basename(program).startswith("codex")
        ):
            done = await trio.run_process(
                [program, "queue", f"--thread={thread}", f"--message={notice}"],
                env={key: theirs[key] for key in _FINDS_ITSELF_BY if key in theirs},
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                check=False,
            )
            return done.returncode == 0
    return False


def is_headless(host: Host) -> bool:
    return bool({"exec", "e", "review"} & set(processes.arguments(host)))


def is_daemon(host: Host) -> bool:
    return "--managed-daemon" in processes.arguments(host)


def terminals(folder: str) -> list[Host]:
    """This user's interactive Codexes in a folder.

    One daemon runs the sessions of them all, and keeps each for a while after its terminal has
    closed. Woken then, it would take a turn with nobody watching.
    """
    found = []
    # psutil lists the terminals once, and would not know one that has been opened since.
    psutil._psposix.get_terminal_map.cache_clear()  # type: ignore[attr-defined]
    for process, host in processes.named("codex", folder):
        with suppress(psutil.Error):
            if process.terminal() and not is_headless(host):
                found.append(host)
    return found
