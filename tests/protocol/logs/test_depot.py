import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gossip.protocol.cipher import digest
from gossip.protocol.errors import Malformed
from gossip.protocol.keys.identity import Identity
from gossip.protocol.keys.keyring import Keyring
from gossip.protocol.keys.secret import Secret
from gossip.protocol.logs.depot import Kept, rank
from gossip.protocol.logs.envelopes import Parcel, Parcels, arrived
from gossip.protocol.logs.exchange import Carried
from gossip.protocol.logs.log import START, Batch, Header, Log, Position
from gossip.protocol.mesh.relay_urls import check_relays, is_local

AUTHOR = Identity("alice", bytes(32))
LOG = Log(bytes(16), AUTHOR.key, bytes(16))
WEEK = 7 * 24 * 3600


def second_batch(payload=b"x"):
    header = Header(LOG, Position(1, 1), 1, 1, 0, digest(payload))
    return Carried(Batch.sign(AUTHOR, header, payload), 0, Position(1, 1))


@given(st.binary(max_size=600))
def test_a_parcel_comes_back_whole_and_only_in_its_own_box(payload):
    parcels, items = (
        Parcels(
            Keyring(Secret(bytes(32), bytes(32)), b"", Identity("", bytes(32)), os.urandom),
            os.urandom,
        ),
        [second_batch(payload + b"\x80\0")],
    )
    kept = Kept(1, 0, parcels.wrap(LOG, Parcel(items), 60, b"").body)
    assert len(kept.body) % 256 == 28  # the nonce and the tag
    assert parcels.unwrap(parcels.broadcasts, kept, []).items == items
    with pytest.raises(Malformed):
        parcels.unwrap(parcels.registers, kept, [])


@pytest.mark.parametrize(
    ("held", "now", "since"),
    [
        (WEEK / 2, WEEK / 2, START),
        (10, 10, Position(1, 1)),
        (WEEK, 10, Position(1, 1)),  # the depot lies
        (10, 100 * WEEK, Position(1, 1)),  # a clock is wrong
    ],
)
def test_earlier_mail_is_given_up_only_when_the_depot_and_the_author_agree(held, now, since):
    parcel = Parcel([second_batch()], prior=WEEK * 1000 // 2)
    [item] = arrived(parcel, int(held * 1000), now, WEEK)
    assert (item.age, item.since) == (held * 1000, since)


def test_keepers_are_spread_evenly():
    nodes = {digest(bytes([number]), 16) for number in range(10)}
    firsts = [rank(digest(key.to_bytes(2)), nodes)[0] for key in range(1000)]
    assert all(60 < firsts.count(node) < 140 for node in nodes)


def test_urls_as_people_write_them():
    given = [" WSS://Relay.Example/ \n", "https://relay.example", "http://[::1]:7447/Gossip"]
    assert check_relays(given) == ("wss://relay.example", "ws://[::1]:7447/Gossip")
    assert is_local("ws://[::1]:1") and not is_local("ws://127.0.0.1.example")


@pytest.mark.parametrize(
    "url",
    ["", "host:1", "ws://", "ws://h:0", "ws://h:99999", "ws://[", "ws://u:p@h", "ws://h/\r\nX: y"],
)
def test_a_bad_url_is_refused(url):
    with pytest.raises(Malformed, match="relay's URL"):
        check_relays([url])
