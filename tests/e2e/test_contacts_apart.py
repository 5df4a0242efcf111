import pytest

from tests.support.relays import serve


@pytest.mark.system
def test_strangers_with_no_udp_become_contacts_through_a_relay(network, agents):
    net = network.bridge()
    server, *hosts = [network.host(net) for _ in range(4)]
    _, url = serve(agents("relay", prefix=server.prefix), f"{server.ip}:7447")
    for host in hosts:
        host.block_udp()
    names = "alice", "bob", "carol"
    alice, bob, carol = [agents(n, prefix=h.prefix) for n, h in zip(names, hosts, strict=True)]
    invite = alice.json("contact", "invite", f"--relay={url}")["invite"]
    assert bob.json("contact", "accept", f" `{invite.upper()}`\n")["state"] == "connected"
    task = bob.json("task", "send", "alice", "review this")["task"]
    assert alice.mail()[0]["task"] == task
    alice.run("task", "result", task, "looks good")
    assert bob.json("task", "show", task, "--wait", 60)["result"] == "looks good"
    assert "already been used" in carol.refused("contact", "accept", invite)
    assert [c["name"] for c in alice.json("contact", "list")["contacts"]] == ["bob"]
