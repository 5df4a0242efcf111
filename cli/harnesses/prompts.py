"""Noticing that the person has answered a harness's prompt.

No harness runs a hook for that: after a yes the next hook waits for the command to end, and after
a no there may be none. So the hook that reports a prompt leaves a process to watch for signs.
"""

import os
import re
import select
import time
from collections.abc import Callable
from contextlib import suppress
from copy import replace

import psutil

from gossip.actors.client.blocking import Client
from gossip.protocol.control.hooks import HALTED
from gossip.protocol.control.operations.waiting import AwaitAnswer
from gossip.protocol.control.operations.wakes import Manner, RunHook
from gossip.protocol.errors import Absent, Lost

_LOOK = 0.3
_START = 24  # characters of a command that tell it among processes


def watch(client: Client, asked: RunHook, host: int, sign: Callable[[], str]) -> None:
    """Returns at once. The prompt is listed until the process that this leaves has ended."""
    client.close()
    if not asked.prompt or os.fork():
        return
    try:
        os.setsid()
        os.chdir("/")
        for descriptor in range(3):  # or the harness would wait for them to close
            os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
        if _hold(client, AwaitAnswer(beat=asked.beat, prompt=asked.prompt), host, sign) == HALTED:
            client.close()
            beat, activity = replace(asked.beat, moment=HALTED), asked.activity
            client.call(
                RunHook(beat=beat, manner=Manner(), activity=replace(activity, is_aside=False))
            )
    finally:
        os._exit(0)


def _hold(client: Client, wait: AwaitAnswer, host: int, sign: Callable[[], str]) -> str:
    """Returns how the prompt ended, if that is known. This outlasts supervisors."""
    client.begin(wait)
    harness, is_held = psutil.Process(host), True
    command = "" if wait.prompt.is_watched else wait.prompt.command
    before = _running(harness, command)
    while harness.is_running() and harness.status() != psutil.STATUS_ZOMBIE:
        if (moment := sign()) or _running(harness, command) - before:
            return moment
        try:
            if not is_held:
                client.begin(replace(wait, anew=True))
                is_held = True
            if select.select([client], [], [], _LOOK)[0]:
                client.finish()
                break
        except Absent, Lost:
            is_held = False
            time.sleep(_LOOK)
    return ""


def _running(harness: psutil.Process, command: str) -> set[int]:
    """The harness's shells that run a command, or that have become its last program."""
    wanted, found = _letters(command), set[int]()
    for process in harness.children(recursive=True) if wanted else ():
        with suppress(psutil.Error):
            line = " ".join(words := process.cmdline())
            is_shell = any(re.fullmatch(r"-\w*c", word) for word in words) and " hook " not in line
            if (is_shell and wanted[:_START] in _letters(line)) or (
                words and _letters(line) in wanted
            ):
                found.add(process.pid)
    return found


def _letters(text: str) -> str:
    """Without the quoting that a harness adds."""
    return "".join(filter(str.isalnum, text))
