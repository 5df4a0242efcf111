"""Every record that is stored or sent, and a sample of each with all of its fields set.

`python -m tests.released.formats` pins those that are new. It changes no pin that exists.
"""

import enum
import importlib
import pkgutil
import re
import typing
from pathlib import Path
from types import NoneType, UnionType

import attrs

from gossip.protocol import codec, tags

PINS = Path(__file__).with_name("formats.txt")
# The calls through which bytes become a record, and the type that each is given.
_READS = re.compile(
    r"(?:codec\.decode|db\.open|record\.open)\(\s*((?:\w+\[.*?\]+|[\w.]+)),?"
    r"|(?:logs\.registers|addressed\.received)[(,].*, (\w+)\)"
)
_SCALARS = {int: 7, float: 1.5, str: "text", bytes: b"\x01\x02", bool: True, typing.Any: "any"}


def _modules():
    for top in "protocol", "actors", "lookups", "cli":
        package = importlib.import_module(f"gossip.{top}")
        for found in pkgutil.walk_packages(package.__path__, f"gossip.{top}."):
            if not found.name.endswith("__main__"):
                yield importlib.import_module(found.name)


def _parts(kind):
    """The records and enumerations that a type is made of, itself among them."""
    kind = getattr(kind, "__value__", kind)
    if attrs.has(kind) and isinstance(kind, type):
        yield kind
        for field in attrs.fields(attrs.resolve_types(kind)):
            yield from _parts(field.type)
    elif isinstance(kind, enum.EnumType) or hasattr(kind, "_fields"):
        yield kind
    for argument in typing.get_args(kind):
        yield from _parts(argument)


def kinds():
    """Found in the source, so that a new record cannot be forgotten."""
    roots = []
    for module in _modules():
        for call in _READS.finditer(Path(module.__file__).read_text()):
            names = re.findall(r"\b_?[A-Z]\w+", call[1] or call[2])
            roots += [getattr(module, name) for name in names if hasattr(module, name)]
        for found in vars(module).values():
            if attrs.has(found) and "codec.decode(cls" in Path(module.__file__).read_text():
                roots += [found] * (found.__module__ == module.__name__)
    return list(dict.fromkeys(part for root in [*roots, *tags._tags] for part in _parts(root)))


def sample(kind, unlike=None):
    """Validators are passed over, since only names and shapes are pinned here."""
    kind = getattr(kind, "__value__", kind)
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if isinstance(kind, type) and attrs.has(kind):
        record = object.__new__(kind)
        for field in attrs.fields(attrs.resolve_types(kind)):
            object.__setattr__(record, field.name, sample(field.type, field.default))
        return record
    if isinstance(kind, enum.EnumType):
        return next(member for member in kind if member is not unlike)
    if origin is UnionType:
        return sample(next(option for option in arguments if option is not NoneType))
    if origin is typing.Literal:
        return arguments[-1]
    if origin is dict:
        return {sample(arguments[0]): sample(arguments[1])}
    if origin:
        return origin(sample(argument) for argument in arguments if argument is not ...)
    if isinstance(kind, type) and issubclass(kind, tuple):
        return kind(*map(sample, kind.__annotations__.values()))
    return not unlike if kind is bool and unlike is True else _SCALARS[kind]


def encodings():
    """By their bytes, with no class's name in them: a rename of a class changes nothing here."""
    found = {}
    for kind in kinds():
        if isinstance(kind, enum.EnumType):
            encoded = codec.encode(list(kind))
        else:
            encoded = (tags.encode if kind in tags._tags else codec.encode)(sample(kind))
        found[encoded.hex()] = kind.__name__
    return found


def pins():
    return dict(line.split()[::-1] for line in PINS.read_text().splitlines())


if __name__ == "__main__":
    lines = sorted(f"{name} {pin}\n" for pin, name in (encodings() | pins()).items())
    PINS.write_text("".join(lines))
