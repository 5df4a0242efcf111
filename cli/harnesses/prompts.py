"""Noticing that the person has answered a harness's prompt.

No harness runs a hook for that: after a yes the next hook waits for the command to end, and after
a no there may be none. So the hook that reports a prompt leaves a process to watch for signs.
"""

import os
import select
import time
from collections.abc import Callable
from contextlib import suppress

import psutil

from gossip.actors.client.blocking import Client
from gossip.protocol.control.operations.waiting import AwaitAnswer
from gossip.protocol.errors import Absent, Lost

_LOOK = 0.3
_START = 24  # characters of a command that tell it among processes


def watch(client: Client, wait: AwaitAnswer, host: int, is_answered: Callable[[], bool]) -> None:
    """Returns at once. The prompt is listed until the process that this leaves has ended."""
    client.close()
    if os.fork():
        return
    try:
        os.setsid()
        os.chdir("/")
        for descriptor in range(3):  # or the harness would wait for them to close
            os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
        harness, command = psutil.Process(host), wait.prompt.command
        before = _running(harness, command)
        _hold(client, wait, lambda: is_answered() or bool(_running(harness, command) - before))
    finally:
        os._exit(0)


def _hold(client: Client, wait: AwaitAnswer, is_answered: Callable[[], bool]) -> None:
    is_held = False
    while not is_answered():
        try:
            if not is_held:
                client.begin(wait)
                is_held = True
            if select.select([client], [], [], _LOOK)[0]:
                client.finish()
                return
        except Absent, Lost:
            wait, is_held = AwaitAnswer(beat=wait.beat, prompt=wait.prompt, anew=True), False
            time.sleep(_LOOK)


def _running(harness: psutil.Process, command: str) -> set[int]:
    """The harness's processes that run a command. Raises an error once the harness has gone."""
    if not harness.is_running() or harness.status() == psutil.STATUS_ZOMBIE:
        raise psutil.NoSuchProcess(harness.pid)
    start, found = _letters(command)[:_START], set[int]()
    for process in harness.children(recursive=True) if start else ():
        with suppress(psutil.Error):
            if start in (words := _letters("".join(process.cmdline()))) or (
                words and _letters(command).endswith(words)
            ):
                found.add(process.pid)
    return found


def _letters(text: str) -> str:
    """Without the quoting that a harness adds. A shell may also become its last command."""
    return "".join(filter(str.isalnum, text))
