"""Strict CBOR, and the one place where loose data becomes typed."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin

import attrs
import cattrs
import cbor2
from cattrs.errors import CattrsError
from cattrs.gen import make_dict_structure_fn, make_dict_unstructure_fn, override

from gossip.protocol.errors import Malformed

MAX_DEPTH = 64


class _NoTags(Mapping[int, Any]):
    """Tags decode into regular expressions, cycles and huge numbers. We use none."""

    def __getitem__(self, tag: int) -> Any:
        raise ValueError(f"CBOR tag {tag}")

    def __iter__(self) -> Iterator[int]:
        return iter(())

    def __len__(self) -> int:
        return 1


def _exactly(*kinds: type) -> Callable[[Any, Any], Any]:
    def check(value: Any, _: Any) -> Any:
        if type(value) not in kinds:
            raise TypeError(f"expected {kinds[0].__name__}, not {type(value).__name__}")
        return value

    return check


def _integer(value: Any, _: Any) -> int:
    if type(value) is not int:
        raise TypeError(f"expected a whole number, not {type(value).__name__}")
    if not -(2**62) < value < 2**62:  # leaves room to add, in SQLite
        raise ValueError("the number is too large")
    return value


def _is_sequence(kind: Any) -> bool:
    origin = get_origin(kind)
    return origin in (list, Sequence) or (origin is tuple and ... in get_args(kind))


def _sequence(kind: Any) -> Callable[[Any, Any], Any]:
    """cattrs would take any iterable, and so make a list of a text's characters."""
    make, item = list if get_origin(kind) is list else tuple, get_args(kind)[0]
    hook = converter.get_structure_hook(item)

    def check(value: Any, _: Any) -> Any:
        if type(value) is not list and type(value) is not tuple:
            raise TypeError(f"expected a list, not {type(value).__name__}")
        return make([hook(each, item) for each in value])

    return check


def _is_optional(kind: Any) -> bool:
    options = get_args(kind) if get_origin(kind) in (Union, UnionType) else ()
    return len(options) == 2 and options[1] is NoneType


def _optional(kind: Any) -> Callable[[Any, Any], Any]:
    """cattrs would look the inner type's hook up for every value."""
    hook = converter.get_structure_hook(inner := get_args(kind)[0])
    return lambda value, _: None if value is None else hook(value, inner)


_keys: dict[type, dict[str, Any]] = {}


def name_keys(kind: type, key_of: Callable[[str], str]) -> None:
    """Give each field of a class a key other than its name."""
    _keys[kind] = {each.name: override(rename=key_of(each.name)) for each in attrs.fields(kind)}


# Compiling takes a millisecond, and cattrs would do it again for each class that holds this one.
@cache
def _reader(kind: type) -> Callable[[Any, Any], Any]:
    return make_dict_structure_fn(kind, converter, **_keys.get(kind, {}))


@cache
def _writer(kind: type) -> Callable[[Any], Any]:
    keys = _keys.get(kind, {})
    return make_dict_unstructure_fn(kind, converter, _cattrs_omit_if_default=True, **keys)


_NO_TAGS = _NoTags()
converter = cattrs.Converter(detailed_validation=False)
converter.register_structure_hook_factory(attrs.has, _reader)
converter.register_unstructure_hook_factory(attrs.has, _writer)
converter.register_structure_hook_factory(_is_sequence, _sequence)
converter.register_structure_hook_factory(_is_optional, _optional)
converter.register_structure_hook(int, _integer)
converter.register_structure_hook(float, _exactly(float, int))
for _kind in (str, bytes, bool):
    converter.register_structure_hook(_kind, _exactly(_kind))


def parse[T](kind: type[T], data: object) -> T:
    """Check loose data against a type. Unknown fields are ignored, so that formats can grow."""
    try:
        return converter.structure(data, kind)
    except KeyError as error:
        raise Malformed(f"the field {error} is missing") from None
    except (TypeError, ValueError, AttributeError, IndexError, CattrsError) as error:
        raise Malformed(str(error)) from None


def plain(value: object) -> Any:
    return converter.unstructure(value)


def encode(value: object) -> bytes:
    return cbor2.dumps(converter.unstructure(value))


def decode[T](kind: type[T], data: bytes) -> T:
    try:
        loose = cbor2.loads(
            data,
            semantic_decoders=_NO_TAGS,
            max_depth=MAX_DEPTH,
            allow_duplicate_keys=False,
            strict_hashable_types=True,
        )
    except cbor2.CBORDecodeError as error:
        raise Malformed(f"bad CBOR: {error}") from None
    return parse(kind, loose)
