"""A plan: subtasks, and which of them come after which."""

from collections.abc import Collection, Mapping
from difflib import get_close_matches
from typing import Any

from attrs import fields, frozen

from gossip.protocol import written
from gossip.protocol.errors import Malformed
from gossip.protocol.text import line

MAX_SUBTASKS = 20_000
MAX_ATTEMPTS = 20
_MAX_ID = 64
_SUBJECT = 72
_NUMBERS = "attempts", "timeout"
_MAX_TIMEOUT = 7 * 24 * 3600


@frozen
class Subtask:
    id: str
    brief: str
    criteria: str = ""
    check: str = ""
    after: tuple[str, ...] = ()
    worker: str = ""
    attempts: int = 3
    title: str = ""  # the subject of its commit
    may_change: tuple[str, ...] = ()  # protected globs that it is meant to change
    read_only: bool = False  # it returns only text, so an empty change is fine
    timeout: float = 0  # seconds for a turn; with 0, the run's or the worker's own limit applies

    @property
    def subject(self) -> str:
        """Its title, or else the first sentence of its brief."""
        first = self.brief.lstrip()[:400].partition("\n")[0].partition(". ")[0].strip("# .")
        return line(self.title) or line(first, _SUBJECT) or self.id


@frozen
class Plan:
    subtasks: tuple[Subtask, ...]
    goal: str = ""
    git: bool = False
    setup: str = ""  # a command that prepares a workspace
    check: str = ""  # must pass for every subtask, and on the final tip
    copy: tuple[str, ...] = ()  # ignored paths to bring into each workspace
    protect: tuple[str, ...] = ()  # globs, beyond those that are protected by default

    @property
    def checks(self) -> list[str]:
        """Each distinct one."""
        every = self.check, *(subtask.check for subtask in self.subtasks)
        return [command for command in dict.fromkeys(every) if command]


_TYPES: frozendict[str, tuple[type, ...]] = frozendict(
    {key: (list,) for key in ("subtasks", "after", "may_change", "copy", "protect")}
    | {"git": (bool,), "read_only": (bool,), "attempts": (int,), "timeout": (float, int)}
)  # every other key is text
_TYPE_NAMES = frozendict(
    {str: "text", list: "a list", int: "a whole number", float: "a number", bool: "true or false"}
)


def read(text: str) -> Plan:
    """A plan from JSON or TOML."""
    return parse(written.read(text, "the plan", toml=True))


def parse(data: object) -> Plan:
    """Checks each subtask alone. `chain_lengths` checks how they fit together."""
    table = _table(data, Plan, "the plan")
    if not table.get("subtasks"):
        raise Malformed("the plan has no subtasks: give a list, each with an id and a brief")
    subtasks: dict[str, Subtask] = {}
    for number, item in enumerate(table["subtasks"], 1):
        subtask = _subtask(item, number)
        if subtasks.setdefault(subtask.id, subtask) is not subtask:
            raise Malformed(f"two subtasks have the id {subtask.id!r}; rename one")
    for key in ("copy", "protect"):
        table[key] = _paths(table, key, "the plan")
    table["subtasks"] = tuple(subtasks.values())
    return Plan(**table)


def chain_lengths(subtasks: Mapping[str, Subtask]) -> dict[str, int]:
    """For each subtask, the longest chain that it starts. Refuses unknown ids and cycles."""
    if len(subtasks) > MAX_SUBTASKS:
        raise Malformed(f"a run holds at most {MAX_SUBTASKS} subtasks; split the plan")
    followers = dict.fromkeys(subtasks, 0)
    for subtask in subtasks.values():
        for id in subtask.after:
            if id not in subtasks:
                raise Malformed(
                    f"subtask {subtask.id!r} comes after the unknown id {id[:_MAX_ID]!r}"
                    + _suggestion(id, subtasks)
                )
            followers[id] += 1
    lengths = dict.fromkeys(subtasks, 1)
    measured = [id for id, count in followers.items() if not count]
    for later in measured:  # it grows as it is read
        for id in subtasks[later].after:
            lengths[id] = max(lengths[id], lengths[later] + 1)
            followers[id] -= 1
            if not followers[id]:
                measured.append(id)
    if len(measured) < len(subtasks):
        cycle = _cycle([subtask for id, subtask in subtasks.items() if followers[id]])
        shown = cycle if len(cycle) <= 12 else [*cycle[:10], "…", cycle[-1]]
        raise Malformed(f"the plan has a cycle: {' -> '.join(shown)}; remove one `after`")
    return lengths


def _cycle(tangled: list[Subtask]) -> list[str]:
    """Each of these has a follower among them, so following must come round."""
    follower = {id: subtask.id for subtask in tangled for id in subtask.after}
    path: dict[str, int] = {}
    id = tangled[0].id
    while id not in path:
        path[id] = len(path)
        id = follower[id]
    return [*list(path)[path[id] :], id]


def _subtask(item: object, number: int) -> Subtask:
    id = item.get("id") if isinstance(item, dict) else None
    where = f"subtask {id[:_MAX_ID]!r}" if isinstance(id, str) else f"subtask {number}"
    table = _table(item, Subtask, where)
    for key in ("id", "brief"):
        if not table.get(key, "").strip():
            raise Malformed(f"{where} has no {key}")
    if len(table["id"]) > _MAX_ID or not table["id"].isprintable():
        raise Malformed(f"{where}: an id is one line of at most {_MAX_ID} characters")
    if not 0 < table.get("attempts", 1) <= MAX_ATTEMPTS:
        raise Malformed(f"{where}: attempts must be from 1 to {MAX_ATTEMPTS}")
    if not 0 < table.get("timeout", 1) <= _MAX_TIMEOUT:
        raise Malformed(f"{where}: timeout must be a number of seconds, above 0 and within a week")
    if "\n" in table.get("title", "").strip():
        raise Malformed(f"{where}: a title is one line")
    table["after"] = _texts(table, "after", where, "ids")
    table["may_change"] = _paths(table, "may_change", where)
    return Subtask(**table)


def _texts(table: Mapping[str, Any], key: str, where: str, what: str) -> tuple[str, ...]:
    items = table.get(key, ())
    if not all(isinstance(item, str) for item in items):
        raise Malformed(f"{where}: {key} must be a list of {what}, in quotes")
    return tuple(dict.fromkeys(items))


def _paths(table: Mapping[str, Any], key: str, where: str) -> tuple[str, ...]:
    paths = _texts(table, key, where, "paths")
    for path in paths:
        if not path.strip("./") or path.startswith("/") or ".." in path.split("/") or "\0" in path:
            raise Malformed(
                f"{where}: {key} has {path[:_MAX_ID]!r}; give a path inside the repository, "
                "starting from its top"
            )
    return paths


def _table(data: object, kind: type, where: str) -> dict[str, Any]:
    """An object with only the keys of a class, each with a value of the right type."""
    if not isinstance(data, dict):
        raise Malformed(f"{where} must be an object")
    known = [attribute.name for attribute in fields(kind)]
    table: dict[str, Any] = {k: written.number(v) if k in _NUMBERS else v for k, v in data.items()}
    for key, value in table.items():
        if key not in known:
            hint = _suggestion(key, known) or f"; the keys are {', '.join(known)}"
            raise Malformed(f"{where} has the unknown key {key[:_MAX_ID]!r}{hint}")
        if value is not None and type(value) not in (expected := _TYPES.get(key, (str,))):
            raise Malformed(f"{where}: {key} must be {_TYPE_NAMES[expected[0]]}")
        if key in ("check", "setup") and "\0" in (value or ""):
            raise Malformed(f"{where}: a {key} cannot hold a NUL character")
    return {key: value for key, value in table.items() if value is not None}


def _suggestion(word: str, known: Collection[str]) -> str:
    return "".join(f"; did you mean {m!r}?" for m in get_close_matches(word[:_MAX_ID], known, 1))
