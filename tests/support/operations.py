"""Operations by their names on the socket, so that a test can also send what mypy would refuse."""

import importlib
import pkgutil

from gossip.protocol.control import operations
from gossip.protocol.control.operation import Request

_MODULES = [
    importlib.import_module(found.name)
    for found in pkgutil.iter_modules(operations.__path__, f"{operations.__name__}.")
]
DECLARED = {
    kind.op: kind
    for module in _MODULES
    for kind in vars(module).values()
    if isinstance(kind, type) and issubclass(kind, Request) and kind.__module__ == module.__name__
}


def operation(op, /, **args):
    return DECLARED[op](**args)
