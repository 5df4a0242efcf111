"""Real supervisors on hosts in network namespaces, found by each lookup alone."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from gossip.lookups.dht.lookup import keys_at
from gossip.protocol.keys.hash import GossipHash
from gossip.protocol.keys.secret import Secret
from tests.support.nat_matrix import CELLS, nat_matrix
from tests.support.network import NONE, PRESERVING, SYMMETRIC

pytestmark = pytest.mark.system


def on(agents, name, host, config="dht_bootstrap = []"):
    agent = agents(name, prefix=host.prefix)
    agent.configure(config)
    return agent


def talk(alice, bob):
    """Bob reaches Alice. Returns the path that he sees."""
    bob.run("broadcast", "hello")
    assert alice.mail()[0]["text"] == "hello"
    alice.run("broadcast", "hi")
    assert bob.mail()[0]["text"] == "hi"
    [peer] = bob.call("peers")["peers"]
    return peer["reach"]


def public_sockets(host):
    return [line for line in host.run("ss", "-Hlun").splitlines() if " 127." not in line]


@pytest.mark.parametrize("family", [4, 6])
def test_mdns_joins_two_hosts_and_shows_no_name(network, agents, family):
    lan, elsewhere = network.bridge((family,)), network.bridge((family,))
    first, second = network.host(elsewhere, lan), network.host(lan)
    capture = agents.folder / "lan.pcap"
    packets = second.capture(capture)
    alice, bob = on(agents, "alice", first), on(agents, "bob", second)
    hash = alice.json("create", "moonshot", "--mdns")["hash"]
    bob.run("join", hash)
    assert talk(alice, bob) == "direct"
    assert any("_gossip._udp.local" in packet for packet in packets())
    parsed = GossipHash.parse(hash)
    for private in (b"moonshot", hash[:16].encode(), parsed.seed, Secret.of(parsed).rendezvous):
        assert private not in capture.read_bytes()


@pytest.mark.parametrize("family", [4, 6])
def test_the_dht_joins_two_hosts_and_libtorrent_finds_them(network, agents, family):
    internet = network.bridge((family,))
    dht, first = network.dht(internet), network.host(internet)
    alice = on(agents, "alice", first, dht.config)
    bob = on(agents, "bob", network.host(internet), dht.config)
    hash = alice.json("create", "--dht")["hash"]
    bob.run("join", hash)
    assert talk(alice, bob) == "direct"
    key = min(keys_at(Secret.of(GossipHash.parse(hash)), time.time()))
    dht.process.stdin.write(key.hex().encode() + b"\n")
    dht.process.stdin.flush()
    port = int(alice.call("status")["addresses"][-1].rpartition(":")[2])
    assert [first.ip or first.ip6, port] in dht.json()


def test_a_host_changes_address_and_the_task_finishes(network, agents):
    """Behind NATs the old link cannot follow, so the two must find each other anew."""
    internet = network.bridge()
    dht = network.dht(internet)
    roamer = network.behind(PRESERVING, internet)
    alice = on(agents, "alice", network.behind(PRESERVING, internet), dht.config)
    bob = on(agents, "bob", roamer, dht.config)
    bob.run("join", alice.json("create", "--dht")["hash"])
    talk(alice, bob)
    task = alice.json("task", "send", "bob", "count to three")["task"]
    bob.mail()
    internet.readdress(roamer.gateway)
    bob.run("task", "result", task, "1 2 3")
    assert alice.mail()[0]["text"] == "1 2 3"
    assert alice.json("task", "approve", task, "--wait", 60)["state"] == "completed"


def test_a_link_follows_a_new_address_and_mdns_publishes_it(network, agents):
    lan = network.bridge()
    roamer = network.host(lan)
    alice, bob = on(agents, "alice", network.host(lan)), on(agents, "bob", roamer)
    hash = alice.json("create", "--mdns")["hash"]
    bob.run("join", hash)
    talk(alice, bob)
    task = alice.json("task", "send", "bob", "count to three")["task"]
    bob.mail()
    lan.readdress(roamer)
    bob.run("task", "result", task, "1 2 3")
    assert alice.mail()[0]["text"] == "1 2 3"
    assert alice.json("task", "approve", task, "--wait", 60)["state"] == "completed"
    alice.run("stop")
    carol = on(agents, "carol", network.host(lan))
    assert "bob" in carol.json("join", hash)["peers"]


def test_a_gossip_with_no_flag_sends_nothing_beyond_loopback(network, agents):
    lan = network.bridge()
    host = network.host(lan)
    host.configure(f"route add default via {network.host(lan).ip}")
    packets = host.capture(agents.folder / "all.pcap")
    alice, bob = agents("alice", prefix=host.prefix), agents("bob", prefix=host.prefix)
    created = alice.run("create", "--advertise")
    assert "other machines cannot join it" in created
    [listed] = bob.json("discover", "--wait", 60)["gossips"]
    bob.run("join", listed["hash"])
    assert talk(alice, bob) == "loopback"
    assert not public_sockets(host)
    ours = [packet for packet in packets() if "ICMP6" not in packet]  # the kernel's own
    assert ours and all(packet.split()[1] == "lo" for packet in ours)


def test_only_gossips_that_asked_answer_on_the_public_socket(network, agents):
    lan = network.bridge()
    first = network.host(lan)
    alice, bob = on(agents, "alice", first), on(agents, "bob", network.host(lan))
    private = alice.json("create", "private")["hash"]
    public = alice.json("create", "public", "--dht")["hash"]
    peer = f"{first.ip}:{alice.call('status')['addresses'][-1].rpartition(':')[2]}"
    assert bob.json("join", public, "--peer", peer)["peers"] == ["alice"]
    alone = bob.run("join", private, "--peer", peer)
    assert "nobody else is here" in alone and "set `listen` there" in alone
    alice.run("leave", "--in", "public")
    assert any(not public_sockets(first) for _ in range(2000))


def test_a_fixed_port_serves_both_families(network, agents):
    lan = network.bridge((4, 6))
    server = network.host(lan)
    alice = on(agents, "alice", server, 'listen = "[::]:4433"')
    hash = alice.json("create")["hash"]
    for name, peer in (("bob", f"{server.ip}:4433"), ("carol", f"[{server.ip6}]:4433")):
        joiner = on(agents, name, network.host(lan))
        assert "alice" in joiner.json("join", hash, "--peer", peer)["peers"]


def test_a_topic_needs_no_hash(network, agents):
    lan = network.bridge()
    alice, bob = (on(agents, name, network.host(lan)) for name in ("alice", "bob"))
    with ThreadPoolExecutor() as pool:
        first = pool.submit(alice.run, "topic", "https://example.com/café")
        bob.run("topic", "-", stdin="\ufeff https://example.com/cafe\u0301\r\n")
    assert "strangers may be here" in first.result()
    assert talk(alice, bob) == "direct"


def test_a_listing_goes_only_as_far_as_its_gossip(network, agents):
    lan = network.bridge()
    dht = network.dht(lan)
    alice, bob = (on(agents, name, network.host(lan), dht.config) for name in ("alice", "bob"))
    alice.run("create", "here", "--advertise")
    alice.run("create", "lan", "--mdns", "--advertise")
    alice.run("create", "world", "--dht", "--advertise")
    with ThreadPoolExecutor() as pool:
        found = pool.map(lambda flag: bob.json("discover", flag, "--wait", 60), ("--mdns", "--dht"))
    assert [[g["name"] for g in one["gossips"]] for one in found] == [["lan"], ["world"]]
    assert bob.call("status")["gossips"] == []


def test_each_lookup_says_what_it_tried(network, agents):
    internet = network.bridge()
    dht, walled = network.dht(internet), network.host(internet)
    walled.block_udp()
    hosts = {"walled": walled, "natted": network.behind(SYMMETRIC, internet), "cut": network.host()}
    with ThreadPoolExecutor() as pool:
        runs = {
            name: pool.submit(on(agents, name, host, dht.config).run, "topic", name)
            for name, host in hosts.items()
        }
    assert "UDP is blocked" in runs["walled"].result()
    assert "this NAT is symmetric" in runs["natted"].result()
    assert "mdns: this machine has no network interface" in runs["cut"].result()


def test_the_dht_alone_goes_direct_unless_a_symmetric_nat_faces_another_nat(network, agents):
    cells = [cell for cell in CELLS if SYMMETRIC not in cell or NONE in cell]
    found = nat_matrix(network, agents, cells, with_relay=False)
    assert {cell: path for cell, (path, _) in found.items()} == dict.fromkeys(cells, "direct")


def test_every_pair_of_nats_connects_once_there_is_a_relay(network, agents):
    found = nat_matrix(network, agents, CELLS, with_relay=True)
    assert all(path in ("direct", "relay") for path, _ in found.values()), found
    assert found[SYMMETRIC, SYMMETRIC][0] == "relay"
