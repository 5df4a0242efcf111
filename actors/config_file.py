"""Reading `config.toml` as people write it, for the supervisor and its clients alike."""

from pathlib import Path
from typing import Any

from attrs import AttrsInstance, fields

from gossip.protocol import codec, written
from gossip.protocol.errors import Malformed, Refusal

_LIST = 'a list of texts, as in {key} = ["…"]'
_KINDS: frozendict[type, tuple[tuple[type, ...], str]] = frozendict(
    {
        bool: ((bool,), "true or false, with no quotes"),
        int: ((int, float), "a number with no unit, as in {key} = {default}"),
        float: ((int, float), "a number with no unit, as in {key} = {default:g}"),
        list: ((list,), _LIST),
        tuple: ((list,), _LIST),
    }
)


class ConfigFile:
    """If there is no file, every setting has its default."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            text = path.read_text("utf-8-sig") if path.exists() else ""
            self.table = written.read_toml(text, str(path))
        except UnicodeDecodeError:
            raise Refusal(f"{path} is not UTF-8; save it with that encoding") from None

    def section[T: AttrsInstance](self, kind: type[T]) -> T:
        """The settings that a class has fields for."""
        defaults, given = kind(), {}
        for key in (field.name for field in fields(kind) if field.name in self.table):
            given[key] = self.value(key, getattr(defaults, key))
            try:  # alone, so that a refusal names it
                codec.parse(kind, {key: given[key]})
            except Malformed as error:
                raise self.refusal(key, str(error)) from None
        return codec.parse(kind, given)

    def value(self, key: str, default: object) -> Any:
        """A setting, which must be of the same kind as its default."""
        value = self.table.get(key, default)
        if type(default) in (int, float):
            value = written.number(value)
        kinds, expected = _KINDS.get(type(default), ((type(value),), ""))
        is_mixed = expected is _LIST and type(value) is list and {*map(type, value)} - {str}
        if type(value) not in kinds or is_mixed:
            raise self.refusal(key, f"expected {expected.format(key=key, default=default)}")
        return value

    def refusal(self, key: str, cause: str) -> Refusal:
        return Refusal(f"{self.path}: {key}: {cause}")
