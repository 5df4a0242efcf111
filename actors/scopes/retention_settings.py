"""How long and how much a home keeps of each gossip. These are keys of `config.toml`."""

from attrs import field, frozen


def _positive(_: object, __: object, value: float) -> None:
    if not 0 < value < 1e9:
        raise ValueError("expected a number above 0 and below a billion")


@frozen
class Limits:
    retention_days: float = field(default=7, validator=_positive)
    retention_mib: int = field(default=1024, validator=_positive)
    retention_per_key_mib: int = field(default=256, validator=_positive)
    files_mib: int = field(default=16384, validator=_positive)
    files_per_key_mib: int = field(default=8192, validator=_positive)

    @property
    def window(self) -> float:
        """In seconds."""
        return self.retention_days * 86400

    @property
    def per_key(self) -> int:
        """In bytes."""
        return min(self.retention_per_key_mib, self.retention_mib) << 20
