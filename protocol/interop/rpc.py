"""A2A's operations as JSON-RPC has them: their parameters and their errors."""

from enum import Enum
from typing import Any, TypedDict

from attrs import field, frozen, validators

from gossip.protocol import codec
from gossip.protocol.a2a import Message, Null, Role, TaskState, camel, camel_case
from gossip.protocol.errors import Malformed, Refusal
from gossip.protocol.shared.document import NAMES
from gossip.protocol.shared.patches import check_value

STREAMING = ("SendStreamingMessage", "SubscribeToTask")
CARD_PATH = "/.well-known/agent-card.json"
PUSH_METHODS = (
    "CreateTaskPushNotificationConfig",
    "GetTaskPushNotificationConfig",
    "ListTaskPushNotificationConfigs",
    "DeleteTaskPushNotificationConfig",
)
_FREE_FORM = ("metadata", "data", "patch")
_COUNTS = ("historyLength", "pageSize")
_UNSET_IN_JAVASCRIPT = "UNRECOGNIZED"  # how the official client writes an enum that was left out
_STATES = (
    "UNSPECIFIED", "SUBMITTED", "WORKING", "COMPLETED", "FAILED", "CANCELED",
    "INPUT_REQUIRED", "REJECTED", "AUTH_REQUIRED",
)  # fmt: skip
_NUMBERED_STATES = frozendict(
    {number: TaskState[name].value for number, name in enumerate(_STATES)}
)
_ENUMS = frozendict(
    {
        "role": {1: Role.USER.value, 2: Role.AGENT.value},
        "state": _NUMBERED_STATES,
        "status": _NUMBERED_STATES,
    }
)


class Code(Enum):
    """A2A's own errors are named as their `ErrorInfo` reasons."""

    PARSE_ERROR = -32700
    INVALID_REQUEST = -32600
    METHOD_NOT_FOUND = -32601
    INVALID_PARAMS = -32602
    INTERNAL_ERROR = -32603
    TASK_NOT_FOUND = -32001
    TASK_NOT_CANCELABLE = -32002
    PUSH_NOTIFICATION_NOT_SUPPORTED = -32003
    UNSUPPORTED_OPERATION = -32004
    CONTENT_TYPE_NOT_SUPPORTED = -32005
    VERSION_NOT_SUPPORTED = -32009


ErrorInfo = TypedDict("ErrorInfo", {"@type": str, "reason": str, "domain": str})


class RpcErrorView(TypedDict):
    code: int
    message: str
    data: list[ErrorInfo]


class RpcError(Refusal):
    def __init__(self, code: Code, message: str) -> None:
        super().__init__(message)
        self.rpc_code = code

    def as_json(self) -> RpcErrorView:
        info: ErrorInfo = {
            "@type": "type.googleapis.com/google.rpc.ErrorInfo",
            "reason": self.rpc_code.name,
            "domain": "a2a-protocol.org",
        }
        return {"code": self.rpc_code.value, "message": str(self), "data": [info]}


def _history_length() -> Any:
    return field(default=None, validator=validators.optional(validators.ge(0)))


def _document_name(_: object, __: object, name: str) -> None:
    if name not in NAMES:
        raise ValueError(f"a document's name is {' or '.join(NAMES)}")


@frozen
class Authentication:
    scheme: str
    credentials: str = ""


@frozen
class PushConfig:
    url: str
    id: str = field(default="", validator=validators.max_len(256))
    task_id: str = ""
    token: str = ""
    authentication: Authentication | None = None


@frozen
class PushQuery:
    task_id: str
    id: str = ""
    page_size: int = field(default=0, validator=validators.ge(0))
    page_token: str = ""


@frozen
class Configuration:
    history_length: int | None = _history_length()
    return_immediately: bool = False
    task_push_notification_config: PushConfig | None = None
    accepted_output_modes: tuple[str, ...] = ()


@frozen
class Send:
    message: Message
    configuration: Configuration = Configuration()
    metadata: dict[str, Any] | None = None


@frozen
class TaskQuery:
    id: str
    history_length: int | None = _history_length()


@frozen
class ListQuery:
    context_id: str = ""
    status: TaskState = TaskState.UNSPECIFIED
    page_size: int = field(default=50, validator=[validators.ge(1), validators.le(100)])
    page_token: str = ""
    history_length: int | None = _history_length()
    status_timestamp_after: str = ""
    include_artifacts: bool = False


@frozen
class DocumentQuery:
    name: str = field(default="state", validator=_document_name)
    patch: Any = None


for _kind in (PushConfig, PushQuery, Configuration, Send, TaskQuery, ListQuery):
    camel_case(_kind)


def read[T](kind: type[T], data: object) -> T:
    """Check ProtoJSON against a type."""
    try:
        check_value(data)
        return codec.parse(kind, _canonical(data))
    except Malformed as error:
        raise RpcError(Code.INVALID_PARAMS, str(error)[:300]) from None


def _canonical(value: Any, name: str = "") -> Any:
    """ProtoJSON lets a writer use snake_case, null for absent, and numbers for names."""
    if name in _FREE_FORM:
        return value if name == "patch" else _doubles(value)
    if isinstance(value, dict):
        present = {camel(k): _canonical(v, camel(k)) for k, v in value.items() if v is not None}
        if present.get("status") == _UNSET_IN_JAVASCRIPT:
            del present["status"]
        if "data" in value and present.keys().isdisjoint(("text", "raw", "url", "data")):
            present["data"] = Null.DATA
        return present
    if isinstance(value, list):
        return [_canonical(item) for item in value]
    if name in _COUNTS and isinstance(value, str) and value.isdecimal() and len(value) < 10:
        return int(value)
    if name in _COUNTS and isinstance(value, float) and value.is_integer():
        return int(value)
    return _ENUMS[name].get(value, value) if name in _ENUMS and type(value) is int else value


def _doubles(value: Any) -> Any:
    """A protobuf number is a double, and our CBOR has no room for a longer integer."""
    if isinstance(value, dict):
        return {key: _doubles(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_doubles(item) for item in value]
    if type(value) is int and value.bit_length() > 1000:
        raise Malformed("a number is too large")
    return float(value) if type(value) is int and value.bit_length() > 63 else value
