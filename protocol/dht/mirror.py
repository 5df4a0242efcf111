"""Our address as the world sees it, by a vote among the nodes that last answered (BEP 42)."""

from collections import Counter

from gossip.protocol.addresses import Address, remoteness

_VOTERS = 5


class Mirror:
    def __init__(self) -> None:
        self._votes: dict[object, Address] = {}  # the oldest first

    def handle_vote(self, voter: Address, seen: Address) -> None:
        ballot = voter[0] if remoteness(voter) == 2 else voter  # one for a host on the internet
        self._votes.pop(ballot, None)
        self._votes[ballot] = seen
        if len(self._votes) > _VOTERS:
            del self._votes[next(iter(self._votes))]

    def has_seen(self, address: Address) -> bool:
        return address in self._votes.values()

    @property
    def host(self) -> str | None:
        hosts = Counter(host for host, _ in self._votes.values())
        return next((host for host, votes in hosts.items() if self._is_majority(votes)), None)

    @property
    def address(self) -> Address | None:
        """None with a `host` means a symmetric NAT, which shows each node another port."""
        addresses = Counter(self._votes.values())
        return next((seen for seen, votes in addresses.items() if self._is_majority(votes)), None)

    def _is_majority(self, votes: int) -> bool:
        return 2 * votes > len(self._votes)
