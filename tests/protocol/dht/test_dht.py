import math
import random
import statistics
from collections import Counter

import pytest
from attrs import evolve
from fastbencode import bencode
from hypothesis import given
from hypothesis import strategies as st

from gossip.protocol.dht import krpc
from gossip.protocol.dht.krpc import Body, Contact, Message
from gossip.protocol.dht.node import QUERIES_A_SECOND, Dht
from gossip.protocol.dht.server import ANSWERS_A_SECOND
from gossip.protocol.dht.table import K, id_for
from gossip.protocol.dht.walk import Walk
from tests.support.public_dht import PublicDht

KEY, STRANGER = b"k" * 20, ("9.9.9.9", 9)


class Swarm:
    """Nodes on a simulated internet, which is never late but where some have gone."""

    def __init__(self, size):
        self.random, self.now = random.Random(1), 0.0
        self.nodes, self.sent, self.seen = {}, Counter(), {}
        self.seen_as = {}  # what a NAT makes of an address
        contacts = [Contact(self.add(at).table.id, at) for at in map(self.address, range(size))]
        for node in self.nodes.values():
            for contact in contacts:
                node.table.handle_answered(contact, 0)
        self.busy = set()

    def address(self, number):
        return f"8.8.{number // 200}.{number % 200 + 1}", 6881

    def add(self, address):
        self.nodes[address] = Dht(False, self.random.randbytes(32), self.random.randbytes)
        return self.nodes[address]

    def join(self, address, keys=(KEY,), eager=True):
        node = self.add(address)
        node.handle_starts([], [self.address(0)])
        node.handle_wanted(dict.fromkeys(keys, eager))
        self.busy.add(address)
        return node

    def run(self, seconds):
        end = self.now + seconds
        while self.now < end:
            due = sorted(at for at in self.busy if self.nodes[at].poll_deadline() <= self.now)
            while due:
                due += self._step(due.pop(0))
            self.now = min(end, *(self.nodes[at].poll_deadline() for at in self.busy))

    def _step(self, at):
        inside = {outside: real for real, outside in self.seen_as.items()}
        for to, datagram in self.nodes[at].poll_transmit(self.now):
            self.sent[at] += 1
            if (to := inside.get(to, to)) in self.nodes:
                self.nodes[to].handle_datagram(datagram, self.seen_as.get(at, at), self.now)
                yield to
        self.seen.setdefault(at, set()).update(a for _, a in self.nodes[at].poll_sightings())


def fresh():
    return Dht(False, b"s", random.Random(1).randbytes)


def ask(node, method, now=0.0, source=STRANGER, **fields):
    query = Message(b"t", krpc.QUERY, method, Body(b"q" * 20, **fields), ro=1)
    node.handle_datagram(krpc.encode(query), source, now)
    return next((krpc.decode(datagram) for _, datagram in node.poll_transmit(now)), None)


@pytest.mark.parametrize(
    ("host", "last", "prefix"),
    [("124.31.75.21", 1, "5fbfbf"), ("21.75.31.124", 86, "5a3ce9"), ("43.213.53.83", 90, "e56f6c")],
)
def test_ids_match_the_examples_of_bep_42(host, last, prefix):
    id = id_for(host, bytes(19) + bytes([last]))
    assert int.from_bytes(id[:3]) >> 3 == int(prefix, 16) >> 3 and id[-1] == last


def test_two_find_each_other_though_a_third_of_the_nodes_are_gone():
    swarm, first, second = Swarm(90), ("7.0.0.1", 1), ("7.0.0.2", 2)
    for number in range(1, 90, 3):
        del swarm.nodes[swarm.address(number)]
    early = swarm.join(first)
    swarm.run(300)
    swarm.join(second)
    swarm.run(15)
    assert (swarm.seen[first], swarm.seen[second]) == ({second}, {first})
    assert early.mirror.address == first and early.table.id == id_for(first[0], early.table.id)


@pytest.mark.parametrize(
    ("size", "pairs", "terms"),
    [
        (2000, 3, {}),
        pytest.param(30_000, 100, {}, marks=pytest.mark.system),
        pytest.param(30_000, 20, {"old": 0.4}, marks=pytest.mark.system),
    ],
)
def test_pairs_meet_though_half_the_nodes_are_dead_and_some_forge_their_ids(size, pairs, terms):
    network = PublicDht(size, dead=0.5, forging=0.02, **terms)
    times = [network.meet() for _ in range(pairs)]
    assert times.count(math.inf) <= pairs // 100 and statistics.median(times) <= 5


def test_a_search_ends_at_the_holders_or_after_two_walks_that_reach_nobody():
    swarm = Swarm(20)
    found, walled = swarm.join(("7.0.0.1", 1)), swarm.join(("7.0.0.2", 2))
    walled.handle_starts([], [STRANGER])
    assert found.is_searching(KEY)
    swarm.run(5)
    assert not found.is_searching(KEY) and walled.is_searching(KEY)
    swarm.run(2)
    assert not walled.is_searching(KEY) and not walled.holders(KEY)


def test_a_slow_answer_frees_its_place_and_still_counts():
    nodes = [Contact(bytes([n]) * 20, (f"10.0.0.{n}", 1)) for n in range(1, 10)]
    walk = Walk(bytes(20), nodes)
    closest, *_ = walk.poll_queries()
    assert not walk.poll_queries()
    walk.handle_slow(closest)
    assert walk.poll_queries()
    for node in nodes[1:]:
        walk.handle_answer(node, b"token", [])
    assert walk.is_settled and not walk.is_over
    walk.handle_answer(nodes[0], b"token", [])
    assert walk.is_over and next(iter(walk.holders)) == closest


def test_it_announces_again_when_a_nat_moves_it():
    swarm, first, second = Swarm(20), ("7.0.0.1", 1), ("7.0.0.2", 2)
    swarm.join(first), swarm.join(second)
    swarm.run(200)
    swarm.seen_as[first] = moved = ("7.0.0.3", 3)
    swarm.run(20)
    assert moved in swarm.seen[second]


def test_it_announces_again_to_holders_that_have_forgotten_it():
    swarm, first = Swarm(20), ("7.0.0.1", 1)
    swarm.join(first)
    swarm.run(200)
    holders = [swarm.add(swarm.address(number)) for number in range(20)]
    swarm.run(30)
    assert (
        sum(bool(ask(h, krpc.GET_PEERS, swarm.now, info_hash=KEY).r.values) for h in holders) == K
    )


def test_its_rates_are_bounded():
    swarm, calm, greedy = Swarm(30), ("7.0.0.1", 1), ("7.0.0.2", 2)
    swarm.join(calm, eager=False)
    swarm.run(600)
    swarm.sent.clear()
    swarm.run(600)
    assert 80 < swarm.sent[calm] < 170
    swarm.join(greedy, [bytes([n]) * 20 for n in range(40)])
    swarm.run(0.9)
    assert QUERIES_A_SECOND <= swarm.sent[greedy] <= QUERIES_A_SECOND + ANSWERS_A_SECOND
    node = fresh()
    assert sum(bool(ask(node, krpc.PING)) for _ in range(200)) == ANSWERS_A_SECOND


def test_an_announcement_needs_a_recent_token_for_that_host_and_lapses():
    node = fresh()
    announce = {"info_hash": KEY, "token": ask(node, krpc.GET_PEERS, info_hash=KEY).r.token}
    assert ask(node, krpc.ANNOUNCE, source=("9.9.9.8", 9), port=5, **announce).y == krpc.ERROR
    assert ask(node, krpc.ANNOUNCE, now=400, implied_port=1, **announce).y == krpc.RESPONSE
    assert ask(node, krpc.ANNOUNCE, now=700, port=5, **announce).y == krpc.ERROR
    values = ask(node, krpc.GET_PEERS, now=700, info_hash=KEY).r.values
    assert values == (krpc.pack_address(STRANGER),)
    assert not ask(node, krpc.GET_PEERS, now=3000, info_hash=KEY).r.values


def test_a_node_on_the_internet_cannot_point_us_inward():
    node = fresh()
    node.handle_starts([], [STRANGER])
    node.handle_wanted({KEY: True})
    [(_, query)] = node.poll_transmit(0)
    bait = [(host, 53) for host in ("127.0.0.1", "192.168.0.1", "224.0.0.1", "::ffff:127.0.0.1")]
    addresses = [*bait, good := ("7.0.0.1", 1)]
    nodes = krpc.pack_contacts(Contact(KEY, a) for a in addresses if ":" not in a[0])
    body = Body(b"r" * 20, nodes=nodes, values=tuple(map(krpc.pack_address, addresses)))
    answer = krpc.encode(Message(krpc.decode(query).t, krpc.RESPONSE, r=body))
    node.handle_datagram(answer, ("9.9.9.8", 9), 0)
    assert not node.poll_sightings(), "only the node that was asked may answer"
    node.handle_datagram(answer, STRANGER, 0)
    assert node.poll_sightings() == [(KEY, good)]
    assert [to for to, _ in node.poll_transmit(0)] == [good]


def test_a_bucket_holds_eight_nodes_and_a_host_one_place():
    table = fresh().table
    for number in range(50):
        far = bytes([table.id[0] ^ 0x80, number]) + bytes(18)
        table.handle_answered(Contact(far, (f"7.0.0.{number + 1}", 1)), 0)
        table.handle_answered(
            Contact(random.Random(number).randbytes(20), ("7.0.0.1", number + 2)), 0
        )
    assert len(table) == K


_values = st.sampled_from([b"", KEY, b"x" * 6, -1, 2**70, [], [1], [b"x" * 6], {b"id": KEY}])
_fields = [b"target", b"info_hash", b"port", b"implied_port", b"token", b"nodes", b"values"]


@given(
    st.sampled_from([krpc.PING, krpc.FIND_NODE, krpc.GET_PEERS, krpc.ANNOUNCE, b"vote"]),
    st.dictionaries(st.sampled_from(_fields), _values, max_size=3),
    st.dictionaries(st.sampled_from([b"ip", b"e", b"ro", b"a", b"\xff"]), _values, max_size=1),
    st.binary(max_size=40),
)
def test_no_message_keeps_it_from_answering(method, body, extra, noise):
    node = fresh()
    node.handle_starts([], [STRANGER])
    node.handle_wanted({KEY: True})
    id = krpc.decode(node.poll_transmit(0)[0][1]).t
    body = {b"id": KEY, **body}
    for kind in (krpc.QUERY, krpc.RESPONSE):
        message = {b"t": id, b"y": kind, b"q": method, b"a": body, b"r": body, **extra}
        node.handle_datagram(bencode(message), STRANGER, 0)
    node.handle_datagram(b"d" + noise, STRANGER, 0)
    node.poll_transmit(0)
    assert ask(node, krpc.PING).y == krpc.RESPONSE


def test_one_host_with_many_ports_cannot_hold_a_key_alone():
    honest = [Contact(bytes([n]) * 20, (f"7.0.0.{n}", 1)) for n in range(1, K)]
    walk = Walk(KEY, [*(Contact(KEY, ("6.6.6.6", port)) for port in range(1, 17)), *honest])
    ids = {address: id for id, address in honest}
    while not walk.is_over:
        for address in walk.poll_queries():
            walk.handle_answer(Contact(ids.get(address, KEY), address), b"token", [])
    assert len({host for host, _ in walk.holders}) == K


def test_the_fullest_answer_over_ipv6_fits_what_bep_32_allows():
    node = Dht(True, b"s", random.Random(1).randbytes)
    for number in range(1, 41):
        source, now = (f"2a00::{number}", 1), number
        node.table.handle_answered(Contact(random.Random(number).randbytes(20), source), now)
        token = ask(node, krpc.GET_PEERS, now, source, info_hash=KEY).r.token
        ask(node, krpc.ANNOUNCE, now, source, info_hash=KEY, token=token, port=1)
    answer = ask(node, krpc.GET_PEERS, now, source, info_hash=KEY)
    assert krpc.pack_address(source) in answer.r.values
    assert len(krpc.encode(evolve(answer, t=bytes(64)))) <= 1024
