"""A command on a pseudo-terminal, and what its live screen shows."""

import os
import re
import select
import subprocess
import termios
import time

from tests.support.processes import PATIENCE

ESCAPE = re.compile(r"\x1b\[[0-?]*[@-~]")


class Terminal:
    def __init__(self, agent, *args, size=(80, 24), **env):
        self._ours, self._theirs = os.openpty()
        termios.tcsetwinsize(self._theirs, size[::-1])
        self._modes, self._raw = termios.tcgetattr(self._theirs), b""
        self.process = subprocess.Popen(
            agent.command(*args),
            **dict.fromkeys(("stdin", "stdout", "stderr"), self._theirs),
            env=agent.env | {"TERM": "xterm-256color", "GOSSIP_AS": "", "USER": "pat"} | env,
            cwd=agent.cwd,
            start_new_session=True,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.finish()
        os.close(self._ours)
        os.close(self._theirs)

    @property
    def output(self):
        return self._raw.decode(errors="replace")

    @property
    def screen(self):
        """The live screen writes whole lines, each after a move to its start."""
        _, *parts = re.split(r"\x1b\[(\d+);1H", self.output)
        rows = dict(zip(map(int, parts[::2]), parts[1::2], strict=True))
        return "\n".join(ESCAPE.sub("", rows[at]) for at in sorted(rows))

    def press(self, keys, then=None):
        os.write(self._ours, keys.encode())
        return then and self.shows(then)

    def shows(self, pattern):
        self._until(lambda: re.search(pattern, self.screen))
        return self.screen

    def prints(self, words):
        self._until(lambda: words in self.output)

    def finish(self):
        """Its exit status, once it has given the terminal back as it was."""
        self._until(lambda: self.process.poll() is not None and not self._read())
        assert termios.tcgetattr(self._theirs) == self._modes
        assert self.output.count("\x1b[?1049h") == self.output.count("\x1b[?1049l")
        assert "Traceback" not in self.output, self.output
        return self.process.returncode

    def _until(self, is_done):
        deadline = time.monotonic() + PATIENCE
        while not is_done():
            assert time.monotonic() < deadline, self.screen or self.output
            self._read()

    def _read(self):
        if is_ready := select.select([self._ours], [], [], 0.05)[0]:
            self._raw += os.read(self._ours, 1 << 20)
        return is_ready
