"""Tying a handler to its operation, and checking a request against that operation's fields."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from functools import cache
from types import ModuleType
from typing import Any, Literal, Protocol, cast, get_args, get_origin, get_type_hints

from gossip.actors.control.calls import Call
from gossip.protocol import codec
from gossip.protocol.control.answers.parts import JsonObject, JsonValue
from gossip.protocol.control.operation import Download, Fields, Request
from gossip.protocol.control.operations.blobs import Content
from gossip.protocol.work import plan as plans
from gossip.protocol.work.plan import Plan

type Send[T] = Callable[[T], Awaitable[None]]
type Handler = Callable[[Call, Mapping[str, object]], Awaitable[object]]

_HANDLERS: dict[object, tuple[str, Handler]] = {}  # by the function that was decorated


class _Declaration[Q, T](Protocol):
    """An operation's class."""

    def types(self) -> tuple[Q, T]: ...


def handles[Q, R](
    kind: _Declaration[Q, R],
) -> Callable[[Callable[[Call, Q], Awaitable[R]]], Callable[[Call, Q], Awaitable[R]]]:
    """Marks the function that answers an operation or an upload."""

    def mark(run: Callable[[Call, Q], Awaitable[R]]) -> Callable[[Call, Q], Awaitable[R]]:
        _register(kind, run, run)
        return run

    return mark


def streams[Q, T](
    kind: _Declaration[Q, T],
) -> Callable[[Callable[[Call, Q, Send[T]], Awaitable[None]]], object]:
    """Marks the function that sends a stream's items."""

    def mark(run: Callable[[Call, Q, Send[T]], Awaitable[None]]) -> object:
        def start(call: Call, request: Q) -> Awaitable[None]:
            to = call.connection
            send = to.send if isinstance(request, Download) else to.send_json
            return run(call, request, cast("Send[T]", send))

        _register(kind, run, start)
        return run

    return mark


class Handlers:
    """The handlers in some groups of modules. A group is imported when no earlier one will do."""

    def __init__(self, *groups: Callable[[], Iterable[ModuleType]]) -> None:
        self._unloaded = list(groups)
        self.loaded: dict[str, Handler] = {}  # by operation

    def find(self, op: str) -> Handler | None:
        while op not in self.loaded and self._unloaded:
            names = {module.__name__ for module in self._unloaded[0]()}
            self.loaded |= (entry for run, entry in _HANDLERS.items() if run.__module__ in names)
            del self._unloaded[0]
        return self.loaded.get(op)


def _register(kind: Any, marked: object, run: Callable[[Call, Any], Awaitable[object]]) -> None:
    _HANDLERS[marked] = kind.op, lambda call, args: run(call, codec.parse(kind, args))


@cache
def _types_of(kind: Any) -> dict[str, Any]:
    hints = get_type_hints(kind)
    return {name: hints[name] for name in hints.keys() - get_type_hints(Request).keys()}


def _parse_fields(data: dict[str, object], kind: type[Fields]) -> Fields:
    """An unknown argument is refused: to skip one could do what the client did not mean."""
    types = _types_of(cast(Any, kind))
    missing = {name for name in types if name not in data and not hasattr(kind, name)}
    if wrong := (data.keys() - types.keys()) or missing:
        raise ValueError(f"{kind.__name__}: unknown or missing argument {min(wrong)[:64]!r}")
    return kind(**{name: codec.parse(types[name], value) for name, value in data.items()})


def _is_choice(kind: object) -> bool:
    origin: object = get_origin(kind)
    return origin is Literal


def _parse_choice(data: object, kind: Any) -> object:
    if data not in get_args(kind):
        raise ValueError(f"expected one of: {', '.join(get_args(kind))}")
    return data


codec.converter.register_structure_hook(Fields, _parse_fields)
codec.converter.register_structure_hook_func(_is_choice, _parse_choice)
codec.converter.register_structure_hook_func(lambda kind: kind is JsonValue, lambda data, _: data)
codec.converter.register_structure_hook_func(
    lambda kind: kind is JsonObject, lambda data, _: {**data}
)
codec.converter.register_structure_hook(
    str | Content, lambda data, _: data if isinstance(data, str) else codec.parse(Content, data)
)
codec.converter.register_structure_hook(Plan, lambda data, _: plans.parse(data))
