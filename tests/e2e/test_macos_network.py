"""What macOS does to a program's sockets, emulated on hosts in network namespaces."""

import json

import pytest

from tests.support.processes import AS_MACOS

pytestmark = pytest.mark.system


def on(agents, name, host):
    agent = agents(name, prefix=host.prefix)
    agent.configure("dht_bootstrap = []")
    return agent


def mac(agents, name, host):
    agent = on(agents, name, host)
    agent.env |= {**AS_MACOS, "DENY_LOCAL_NETWORK": str(agents.folder / "denied")}
    return agent


def checks(agent, *flags):
    found = json.loads("".join(agent.start("doctor", "--json", *flags).rest()))["checks"]
    return {check["name"]: check for check in found}


def test_mdns_works_over_ipv4_beside_a_vpn_with_ipv6(network, agents):
    lan, vpn = network.bridge(), network.bridge((6,))
    alice, bob = on(agents, "alice", network.host(lan)), mac(agents, "bob", network.host(lan, vpn))
    assert bob.json("join", alice.json("create", "--mdns")["hash"])["peers"] == ["alice"]
    assert "1 answered" in bob.call("lookups")["gossips"][0]["lookups"][-1]["tried"]


def test_a_denied_local_network_is_named_and_mdns_recovers_once_it_is_allowed(network, agents):
    lan = network.bridge()
    alice, bob = on(agents, "alice", network.host(lan)), mac(agents, "bob", network.host(lan))
    (denied := agents.folder / "denied").touch()
    said = bob.run("join", alice.json("create", "--mdns")["hash"])
    assert "Local Network" in said and "guest Wi-Fi" not in said
    found = checks(bob, "--network")
    assert "Local Network" in found["mdns"]["fix"] and not found["paths in gossip"]["ok"]
    denied.unlink()
    alice.run("broadcast", "at last")
    assert "at last" in [event["text"] for event in bob.mail()]


def test_a_denied_dial_is_named(network, agents):
    lan = network.bridge()
    alice, bob = (
        on(agents, "alice", there := network.host(lan)),
        mac(agents, "bob", network.host(lan)),
    )
    (agents.folder / "denied").touch()
    said = bob.run("join", alice.json("create")["hash"], "--peer", f"{there.ip}:4433")
    assert f"refuses to send to {there.ip}" in said and "Local Network" in said
    assert "Local Network" in checks(bob)["paths in gossip"]["fix"]


def test_doctor_fails_mdns_that_hears_nothing(network, agents):
    host = network.host(network.bridge())
    rule = "chain in { type filter hook input priority 0; udp dport 5353 drop; }"
    host.run("nft", "-f", "-", stdin=f"table inet wall {{\n{rule}\n}}")
    assert "port 5353" in checks(on(agents, "alice", host), "--network")["mdns"]["fix"]
