"""JSON-RPC, for harnesses that are asked each thing once: a request's id is its method."""

from gossip.actors.worker.harnesses.events import Send

_VERSION = frozendict({"jsonrpc": "2.0"})


def call(method: str, **params: object) -> Send:
    return Send({**_VERSION, "id": method, "method": method, "params": params})


def notify(method: str, **params: object) -> Send:
    return Send({**_VERSION, "method": method, **({"params": params} if params else {})})


def answer(id: object, **result: object) -> Send:
    return Send({**_VERSION, "id": id, "result": result})


def refuse(id: object) -> Send:
    return Send({**_VERSION, "id": id, "error": {"code": -32601, "message": "Method not found"}})
