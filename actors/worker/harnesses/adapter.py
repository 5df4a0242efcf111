"""An adapter: how to start one harness, and how to read what it prints. It starts nothing."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import ClassVar

from attrs import frozen

from gossip.actors.confinement.policy import Needs
from gossip.actors.confinement.user import User
from gossip.actors.worker.harnesses.events import Event, Json, Send, ToolStarted
from gossip.protocol.work.budget import Metering

_SUBJECTS = ("command", "file_path", "filePath", "path", "pattern", "description", "url", "query")


@frozen
class Request:
    """What one process of a harness is to do."""

    prompt: str
    folder: Path
    write: bool = False
    model: str = ""
    session: str = ""  # to resume
    max_cost: float | None = None
    version: int | None = None  # the harness's major version
    confined: bool = False
    readable: tuple[Path, ...] = ()  # folders beside its own, such as that of its attachments
    project: tuple[Path, ...] = ()  # the folders from the project's top down to its own


class Adapter(ABC):
    """Each serves one process. No harness gets gossip's own MCP tools, with which a peer's brief
    could act as another local identity."""

    versions: ClassVar[tuple[int, ...]] = ()  # the major versions whose events it knows
    is_two_way: ClassVar[bool] = False  # or else the prompt is all of stdin
    reports_cost: ClassVar[bool] = False
    live_metering: ClassVar[Metering] = Metering.NOTHING  # what it tells with each reply
    keeps_to_cost: ClassVar[bool] = False  # it obeys `max_cost` by itself

    def __init__(self, request: Request) -> None:
        self.request = request

    @abstractmethod
    def arguments(self) -> list[str]: ...

    def environment(self) -> Mapping[str, str]:
        """Variables to add."""
        return {}

    def needs(self, user: User) -> Needs:
        """In a sandbox. Its settings there choose a model, and allow and run nothing."""
        return Needs()

    def opening(self) -> Iterable[Send]:
        return ()

    @abstractmethod
    def handle_event(self, event: Json) -> Iterable[Event]:
        """One line of stdout. What it does not know, it skips."""

    def handle_stderr(self, line: str) -> Iterable[Event]:
        return ()

    def handle_exit(self, status: int) -> Iterable[Event]:
        return ()

    def interrupt(self) -> Iterable[Send]:
        """How to ask it to stop and say what it has used. One that cannot be asked is ended."""
        return ()

    def is_fragment(self, event: Json) -> bool:
        """Whether a later event repeats this one, so that a transcript need not keep it."""
        return False


def count(figures: object, *keys: str) -> int:
    """The sum of those of these counts that are there."""
    found = [figures.get(key) for key in keys] if isinstance(figures, dict) else []
    return sum(n for n in found if type(n) is int and 0 < n < 10**12)


def dollars(figure: object) -> float | None:
    return float(figure) if isinstance(figure, int | float) and 0 < figure < 1e9 else None


def tool_started(id: object, name: object, given: object, delegates: bool = False) -> ToolStarted:
    known = given if isinstance(given, dict) else {}
    subject = next((known[key] for key in _SUBJECTS if isinstance(known.get(key), str)), "")
    return ToolStarted(str(id), f"{name} {subject}".strip(), delegates)


def option(name: str, value: object) -> list[str]:
    """Joined, so that a value cannot be taken for another option."""
    return [f"--{name}={value}"] if value else []
