"""What a hook's payload says of a tool call. Harnesses differ in names, and little else."""

import os

from gossip.actors.client.checkouts import resolve
lazy from gossip.cli.command import Json

_SHELLS = {"bash", "shell", "run_shell_command"}
_WRITERS = {"write", "write_file", "create"}
_EDITORS = {"edit", "multiedit", "notebookedit", "replace"}
_PATCHERS = {"apply_patch", "patch"}
# The lines of a patch that name a file, each with whether the file's old content goes.
_PATCH_HEADS = frozendict(
    {"Add File": True, "Delete File": True, "Move to": True, "Update File": False}
)


class ToolUse:
    """Paths are absolute."""

    def __init__(self, folder: str, name: object = "", given: object = None) -> None:
        self.name, self.given = str(name or ""), given if isinstance(given, dict) else {}
        self.folder, self.command = os.path.abspath(folder), ""
        self.paths: list[str] = []
        self.overwrites: list[str] = []  # those of them that it replaces whole
        kind = self.name.lower()
        if kind in _SHELLS:
            self.command = text_in(self.given, "command")
            self.folder = os.path.join(self.folder, text_in(self.given, "workdir", "dir_path"))
        elif kind in _PATCHERS:
            for line in text_in(self.given, "command", "patchText").splitlines():
                head, _, path = line.partition(": ")
                if line.startswith("*** ") and head[4:] in _PATCH_HEADS:
                    self._add(path.strip(), _PATCH_HEADS[head[4:]])
        elif kind in _WRITERS | _EDITORS:
            path = text_in(self.given, "file_path", "filePath", "path", "notebook_path")
            self._add(path, kind in _WRITERS)

    def _add(self, path: str, overwrites: bool) -> None:
        if path:
            self.paths.append(os.path.realpath(resolve(self.folder, os.path.expanduser(path))))
            self.overwrites += self.paths[-1:] * overwrites


def text_in(given: Json, *keys: str) -> str:
    """The first of some keys that holds text, as text that can be sent."""
    found = next((given[key] for key in keys if isinstance(given.get(key), str)), "")
    return str(found).encode(errors="replace").decode().replace("\0", "")


def questions_in(given: Json) -> str:
    """What a tool that asks the user asks, if it is one."""
    asked = given.get("questions")
    each = (
        (text_in(q, "question") for q in asked if isinstance(q, dict))
        if type(asked) is list
        else ()
    )
    return "\n".join(each)
