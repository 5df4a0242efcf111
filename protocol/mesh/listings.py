"""What a directory holds: signed listings, which lapse unless their advertiser refreshes them."""

from collections import Counter
from collections.abc import Hashable

from attrs import field, frozen, validators

from gossip.protocol import codec
from gossip.protocol.errors import Malformed
from gossip.protocol.keys.identity import Identity, check_name, verify
from gossip.protocol.tags import tagged

GOSSIP = "gossip"  # the kind whose ticket is a hash
LIFETIME, REFRESH = 60.0, 20.0
MAX_LISTINGS = 512
_MAX_BODY = 5000  # room for the longest text that can be pasted
_MIN_GAP = 0.2  # between one advertiser's refreshes
_SKEW = 3600.0  # past this, a notice is a replay and not the work of a slow clock
_PURPOSE = "listing"


@frozen
class Listing:
    kind: str = field(converter=check_name)
    name: str = field(converter=check_name)
    ticket: str
    peers: int = field(default=0, validator=validators.ge(0))
    password: bool = False


@frozen
class _Body:
    directory: bytes
    written: float
    listing: Listing | None  # None withdraws it


@tagged("Notice")
@frozen
class Notice:
    """A listing as it travels. Each holder passes on the time that is left, so no clocks meet."""

    key: bytes
    body: bytes
    signature: bytes
    left: float = LIFETIME

    @classmethod
    def sign(cls, by: Identity, directory: bytes, listing: Listing | None, time: float) -> Notice:
        body = codec.encode(_Body(directory, time, listing))
        return cls(by.key, body, by.sign(_PURPOSE, body))


@frozen
class _Held:
    notice: Notice
    body: _Body
    source: Hashable
    arrived: float
    lapses: float


class Board:
    def __init__(self, directory: bytes) -> None:
        self._directory = directory
        self._held: dict[bytes, _Held] = {}

    def handle_notice(self, notice: Notice, source: Hashable, now: float, time: float) -> bool:
        """Whether it is news, to pass on. `time` is the wall clock's, and `now` a steady one's."""
        self._lapse(now)
        old = self._held.get(notice.key)
        if not 0 < notice.left <= LIFETIME or (old and old.notice.body == notice.body):
            return False
        if not (body := self._open(notice)) or not body.written > time - _SKEW:
            return False
        if old:
            hasty = body.listing and now < old.arrived + _MIN_GAP
            if hasty or body.written <= old.body.written:
                return False
        elif not self._make_room(source):
            return False
        self._held[notice.key] = _Held(notice, body, source, now, now + notice.left)
        return True

    def notices(self, now: float) -> list[Notice]:
        self._lapse(now)
        return [
            Notice(held.notice.key, held.notice.body, held.notice.signature, held.lapses - now)
            for held in self._held.values()
        ]

    def listings(self, now: float) -> list[Listing]:
        """The most lately refreshed come last."""
        self._lapse(now)
        fresh_last = sorted(self._held.values(), key=lambda held: held.lapses)
        return [held.body.listing for held in fresh_last if held.body.listing]

    def _open(self, notice: Notice) -> _Body | None:
        if len(notice.body) > _MAX_BODY:
            return None
        try:
            verify(notice.key, _PURPOSE, notice.body, notice.signature)
            body = codec.decode(_Body, notice.body)
        except Malformed:
            return None
        return body if body.directory == self._directory else None

    def _lapse(self, now: float) -> None:
        self._held = {key: held for key, held in self._held.items() if held.lapses > now}

    def _make_room(self, source: Hashable) -> bool:
        """Keys are free, so a full board is shared out by neighbour: whoever gave most, loses."""
        if len(self._held) < MAX_LISTINGS:
            return True
        shares = Counter(held.source for held in self._held.values())
        [(greediest, most)] = shares.most_common(1)
        if shares[source] + 1 >= most:
            return False
        del self._held[next(k for k in reversed(self._held) if self._held[k].source == greediest)]
        return True
