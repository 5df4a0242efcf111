"""What `plug` last wrote in a harness's settings, which tells our entries from the user's."""

import json
from contextlib import suppress
from typing import Any

from attrs import define, field


@define
class Ledger:
    """A file of its own among the harness's. It is written last, once the others have filled it."""

    path: str = ""
    force: bool = False  # whatever has the name of an entry of ours counts as ours
    before: dict[str, Any] = field(factory=dict)  # by label. Release 0.1.0 kept none.
    after: dict[str, Any] = field(factory=dict)
    kept: list[str] = field(factory=list)  # as every file has; there is nothing of the user's here

    @classmethod
    def at(cls, path: str, force: bool) -> Ledger:
        before = None
        with suppress(OSError, ValueError), open(path, "rb") as file:
            before = json.load(file)
        before = before if isinstance(before, dict) else {}
        return cls(path, force, before, dict(before))

    def plugged(self, text: str | None) -> str | None:
        return json.dumps(self.after, indent=1, sort_keys=True) + "\n" if self.after else None

    def unplugged(self, text: str | None) -> str | None:
        return self.plugged(text)
