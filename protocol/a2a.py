"""The A2A 1.0 objects that gossip carries. Their plain form is the specification's ProtoJSON."""

import math
from datetime import UTC, datetime
from enum import Enum
from typing import Any

from attrs import evolve, field, frozen

from gossip.protocol import codec

type Struct = dict[str, Any]


class Role(Enum):
    USER = "ROLE_USER"
    AGENT = "ROLE_AGENT"


class TaskState(Enum):
    SUBMITTED = "TASK_STATE_SUBMITTED"
    WORKING = "TASK_STATE_WORKING"
    INPUT_REQUIRED = "TASK_STATE_INPUT_REQUIRED"
    COMPLETED = "TASK_STATE_COMPLETED"
    FAILED = "TASK_STATE_FAILED"
    CANCELED = "TASK_STATE_CANCELED"
    REJECTED = "TASK_STATE_REJECTED"
    AUTH_REQUIRED = "TASK_STATE_AUTH_REQUIRED"
    UNSPECIFIED = "TASK_STATE_UNSPECIFIED"

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", "-")


class Null(Enum):
    """A part's `data` when it is JSON's null, since None means that the part has none.

    It is found only between a client and `actors/operations/a2a/parts.py`, and never in a log.
    """

    DATA = None


def check_json(value: Any) -> None:
    """CBOR can hold things that JSON cannot, and none of them may reach a client."""
    if isinstance(value, dict):
        if not all(isinstance(key, str) for key in value):
            raise ValueError("an object's keys must be text")
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            check_json(item)
    elif isinstance(value, float) and not math.isfinite(value):
        raise ValueError("a number must be finite")
    elif value is not None and not isinstance(value, str | int | float):
        raise ValueError(f"{type(value).__name__} is not a JSON value")


def _json(_: object, __: object, value: Any) -> None:
    if value is not None and value is not Null.DATA:
        check_json(value)


@frozen
class Part:
    text: str | None = None
    raw: str | None = None  # base64
    url: str | None = None
    data: Any = field(default=None, validator=_json)
    filename: str = ""
    media_type: str = ""
    metadata: Struct | None = field(default=None, validator=_json)


@frozen
class Message:
    message_id: str
    role: Role
    parts: list[Part]
    context_id: str = ""
    task_id: str = ""
    metadata: Struct | None = field(default=None, validator=_json)
    extensions: tuple[str, ...] = ()
    reference_task_ids: tuple[str, ...] = ()


@frozen
class Artifact:
    artifact_id: str
    parts: list[Part]
    name: str = ""
    description: str = ""
    metadata: Struct | None = field(default=None, validator=_json)
    extensions: tuple[str, ...] = ()


@frozen
class TaskStatus:
    state: TaskState
    message: Message | None = None
    timestamp: str = ""


@frozen
class Task:
    id: str
    status: TaskStatus
    context_id: str = ""
    artifacts: tuple[Artifact, ...] = ()
    history: tuple[Message, ...] = ()
    metadata: Struct | None = field(default=None, validator=_json)


def text_of(parts: list[Part]) -> str:
    return "\n".join([part.text for part in parts if part.text is not None])


def with_chunk(artifacts: dict[str, Artifact], chunk: Artifact, append: bool) -> None:
    if append and (start := artifacts.get(chunk.artifact_id)):
        start.parts.extend(chunk.parts)
        if chunk.metadata:
            metadata = (start.metadata or {}) | chunk.metadata
            artifacts[chunk.artifact_id] = evolve(start, metadata=metadata)
    else:
        artifacts[chunk.artifact_id] = evolve(chunk, parts=list(chunk.parts))


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"


def camel(name: str) -> str:
    head, *rest = name.split("_")
    return head + "".join(map(str.title, rest))


def camel_case(kind: type) -> None:
    """Give a class ProtoJSON's field names."""
    codec.name_keys(kind, camel)


for _kind in (Part, Message, Artifact, TaskStatus, Task):
    camel_case(_kind)
