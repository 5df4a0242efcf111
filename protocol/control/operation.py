"""How an operation is declared: a class whose fields are its arguments.

    class SendTask(Operation["TaskView"], op="task.send", repeatable=True):
        peer: str
        wait: float = 0

mypy checks the arguments and the answer from that one declaration, and the supervisor checks what
arrives against it. Importing `typing`, attrs or dataclasses would slow every command by a half, so
at run time these are plain classes, and an answer's type is named in quotes and imported lazily.
"""

lazy from typing import ClassVar

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Self, TypeVar, dataclass_transform

    _T = TypeVar("_T")

    @dataclass_transform(kw_only_default=True, frozen_default=True)
    class _Record: ...

    class _Gives[T]:
        @classmethod
        def types(cls) -> tuple[Self, T]:
            """Lets mypy tie a request and its answer to one declaration."""
            raise NotImplementedError

else:
    _T = None

    class _Record:
        def __init__(self, **given):
            vars(self).update(given)

        def __replace__(self, **changes):
            return type(self)(**vars(self) | changes)

    class _Gives:
        def __class_getitem__(cls, _):
            return cls


class Fields(_Record):
    """A record that a client sends. Only the fields that were given cross the socket."""

    def __repr__(self) -> str:
        return f"{type(self).__name__}({vars(self)})"


class Request(Fields):
    op: ClassVar[str]  # its name on the socket
    repeatable: ClassVar[bool]  # whether a client that lost the answer may send it again

    def __init_subclass__(cls, op: str = "", repeatable: bool = False) -> None:
        cls.op, cls.repeatable = op, repeatable


class Operation(Request, _Gives[_T]):
    """One request, and one answer."""


class Upload(Request, _Gives[_T]):
    """Chunks of bytes follow the request, and then comes its answer."""


class Stream(Request, _Gives[_T]):
    """Items come until the supervisor has no more, or the client hangs up."""


class Download(Stream[bytes]):
    """A stream whose items are chunks of bytes."""


class Tunnel(Download):
    """Chunks go both ways. The supervisor's first one only says that the tunnel is open."""


def take_waited(answer: object) -> tuple[list[int], bool]:
    """Take out of an answer what is meant for the client: its loan, and whether time ran out."""
    if not isinstance(answer, dict):
        return [], False
    return answer.pop("loan", []), answer.pop("timed_out", False)
