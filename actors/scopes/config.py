"""`config.toml`. Each feature reads the keys that it owns into a class of its own."""

from collections.abc import Collection
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from attrs import field, fields, frozen
from attrs.validators import gt

from gossip.actors.config_file import ConfigFile
from gossip.protocol.addresses import parse_address
from gossip.protocol.errors import Refusal


def _address(_: object, __: object, text: str) -> None:
    if text:
        parse_address(text)


@frozen
class Settings:
    listen: str = field(default="", validator=_address)
    max_body_mib: int = field(default=128, validator=gt(0))
    max_file_mib: int = field(default=4096, validator=gt(0))


class Config:
    def __init__(self, path: Path, sections: Collection[type]) -> None:
        self._path = path
        file = ConfigFile(path)
        owners = {key.name: section for section in sections for key in fields(section)}
        for key, value in file.table.items():
            if key in owners:
                continue
            close = get_close_matches(key.lower(), owners, 1)
            if isinstance(value, dict) and (not close or value.keys() & owners):
                raise Refusal(f"{path}: settings have no sections; remove the line [{key}]")
            hint = f"did you mean {close[0]}?" if close else f"there are {', '.join(owners)}"
            raise Refusal(f"{path}: there is no setting {key!r}; {hint}")
        self._sections: dict[type, Any] = {s: file.section(s) for s in sections}

    def reread(self) -> Config:
        """For the few settings that take effect with no restart."""
        return Config(self._path, self._sections)

    def of[T](self, section: type[T]) -> T:
        found: T = self._sections[section]
        return found
