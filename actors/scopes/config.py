"""`config.toml`. Each feature reads the keys that it owns into a class of its own."""

import tomllib
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from attrs import field, fields, frozen
from attrs.validators import gt

from gossip.protocol import codec
from gossip.protocol.addresses import parse_address
from gossip.protocol.errors import Malformed, Refusal


def _address(_: object, __: object, text: str) -> None:
    if text:
        parse_address(text)


@frozen
class Settings:
    listen: str = field(default="", validator=_address)
    max_body_mib: int = field(default=128, validator=gt(0))
    max_file_mib: int = field(default=4096, validator=gt(0))


class Config:
    def __init__(self, path: Path, sections: Iterable[type]) -> None:
        self._path = path
        try:
            table = tomllib.loads(path.read_text("utf-8-sig")) if path.exists() else {}
        except ValueError as error:
            raise Refusal(f"{path} is not valid TOML in UTF-8: {error}") from None
        owners = {key.name: section for section in sections for key in fields(section)}
        for key, value in table.items():
            if key not in owners and isinstance(value, dict):
                raise Refusal(f"{path}: settings have no sections; remove the line [{key}]")
            if key not in owners:
                hint = "".join(f"; did you mean {k}?" for k in get_close_matches(key, owners, 1))
                raise Refusal(f"{path}: there is no setting {key!r}{hint}")
            # Or a string would be taken for a list of its letters.
            if isinstance(getattr(owners[key](), key), list | tuple) and type(value) is not list:
                raise Refusal(f'{path}: {key}: expected a list, as in {key} = ["…"]')
            try:
                codec.parse(owners[key], {key: value})
            except Malformed as error:
                raise Refusal(f"{path}: {key}: {error}") from None
        self._sections: dict[type, Any] = {s: codec.parse(s, table) for s in owners.values()}

    def reread(self) -> Config:
        """For the few settings that take effect with no restart."""
        return Config(self._path, self._sections)

    def of[T](self, section: type[T]) -> T:
        found: T = self._sections[section]
        return found
