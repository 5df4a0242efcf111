"""Running the `notify` command of `config.toml`. It gets kinds and names, and no peer's text."""

import json
import logging
import math
import os
import subprocess
from typing import Any

import trio
from attrs import field, frozen

from gossip.protocol.shared.waiting import Item

logger = logging.getLogger(__name__)

_SETTLING = 1.0  # a prompt that nobody is shown comes and goes within this
_ATTENDED = 60.0  # what an agent may settle by itself is left to it for so long
_BURST, _PATIENCE = 5, 30.0


def _command(_: object, __: object, value: object) -> None:
    words = value if isinstance(value, list) else [value]
    if not all(isinstance(word, str) for word in words):
        raise ValueError("expected a shell command, or a list of a program and its arguments")


@frozen
class NotifySettings:
    notify: Any = field(default="", validator=_command)


class Notifier:
    def __init__(self, settings: NotifySettings, nursery: trio.Nursery, started: float) -> None:
        given = settings.notify
        self._argv = given if isinstance(given, list) else ["/bin/sh", "-c", str(given)]
        self.is_wanted, self._nursery, self._started = bool(given), nursery, started
        self._due: dict[str, float] = {}  # by item; infinite once it has been announced
        self._turns = trio.CapacityLimiter(1)

    def hear(self, items: list[Item]) -> float:
        """Announce what has waited for long enough. Returns when to be called again."""
        now = trio.current_time()
        self._due = {
            item.id: self._due.get(item.id, now + (_ATTENDED if item.is_attended else _SETTLING))
            for item in items
            if self.is_wanted and item.since >= int(self._started)
        }
        for item in (item for item in items if self._due.get(item.id, math.inf) <= now):
            self._due[item.id] = math.inf
            if len(self._nursery.child_tasks) <= _BURST:
                self._nursery.start_soon(self._run, item, len(items))
        return min(self._due.values(), default=math.inf)

    async def _run(self, item: Item, count: int) -> None:
        facts = {"id": item.id, "kind": item.kind, "who": item.who, "count": count}
        variables = {f"GOSSIP_{key.upper()}": str(value) for key, value in facts.items()}
        try:
            async with self._turns:
                with trio.fail_after(_PATIENCE):
                    await trio.run_process(
                        self._argv,
                        stdin=f"{json.dumps(facts)}\n".encode(),
                        stdout=subprocess.DEVNULL,
                        env=os.environ | variables,
                    )
        except subprocess.CalledProcessError as error:  # its words may hold a secret address
            logger.warning("the notify command exited with status %d", error.returncode)
        except (OSError, ValueError, trio.TooSlowError) as error:
            logger.warning("the notify command did not finish: %r", error)
