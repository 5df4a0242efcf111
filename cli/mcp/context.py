"""What a command has of the world when a tool runs it: no stdin, and only the workspace."""

import io
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any
lazy from argparse import Namespace

from gossip.actors.client.permissions import Permissions
from gossip.cli.context import Context
from gossip.protocol.errors import Refusal
lazy from gossip.actors.client.blocking import Client


class ToolPermissions(Permissions):
    """The server runs outside the agent's sandbox, so it must lend the agent nothing more."""

    may_run_commands = False

    def __init__(self, home: str, workspace: str | None, inline: dict[str, bytes]) -> None:
        super().__init__()
        self._home, self._workspace, self._inline = home, workspace, inline

    def stdin(self) -> io.BufferedIOBase:
        if "-" not in self._inline:
            raise Refusal("a tool has no stdin; give the text itself")
        return io.BytesIO(self._inline["-"])

    def open(self, given: str) -> io.BufferedIOBase:
        return io.BytesIO(self._inline[given]) if given in self._inline else super().open(given)

    def path(self, given: str) -> str:
        if self._workspace is None:
            raise Refusal("this tool touches no files; use the `files` tool")
        if not self._workspace:
            raise Refusal(
                "this server has no project folder, and the home folder cannot be one; run the "
                "command in your shell, or have the user start `gossip mcp --workspace DIR`"
            )
        path = os.path.realpath(os.path.join(self._workspace, given))
        if path == self._workspace:
            return path
        if not is_within(path, self._workspace) or is_within(path, self._home):
            raise Refusal(f"{given} is outside the workspace {self._workspace}; use a path in it")
        # Keys, git's hooks and the harness's own settings are all in such places.
        if any(part[0] == "." for part in os.path.relpath(path, self._workspace).split(os.sep)):
            raise Refusal(f"{given} is hidden, and tools leave those alone; use another path")
        if os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path)):
            raise Refusal(f"{given} is not a plain file")
        return path


class ToolContext(Context):
    is_tool = True

    def __init__(
        self,
        client: Client,
        name: str,
        render: Callable[[Any], str] | None,
        permissions: ToolPermissions,
    ) -> None:
        super().__init__(client, name, render, permissions)
        self.output: list[str] = []

    def write(self, output: str) -> None:
        self.output.append(output)

    def confirm(self) -> None:
        """Nothing is written until the command ends. The server confirms after that."""

    def source(self, args: Namespace, required: bool = True) -> io.BufferedIOBase:
        if required and args.text is None and args.file is None:
            raise Refusal(f"{self.name} needs its text, and none was given")
        return super().source(args, required)


def is_within(path: str, folder: str) -> bool:
    """By inode, since on macOS one folder has a name in each letter case."""
    lineage = filter(Path.exists, (Path(path), *Path(path).parents))
    return os.path.exists(folder) and any(each.samefile(folder) for each in lineage)
