"""One finding of `gossip doctor`."""

from attrs import frozen


@frozen
class Check:
    name: str
    ok: bool
    detail: str
    fix: str = ""  # what the user should do, if it is not ok
