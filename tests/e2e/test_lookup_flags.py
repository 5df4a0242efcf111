import pytest

from gossip.protocol.keys.hash import GossipHash


@pytest.mark.system
def test_advertise_and_discover_on_one_machine(agents):
    alice, bob = agents("alice"), agents("bob")
    hash = alice.json("create", "--advertise", "team")["hash"]
    assert GossipHash.parse(hash).terms.directory == "global"
    directory = agents.folder.name
    secret = alice.json(
        "create", "vault", f"--advertise={directory}", "--password-file", "-", stdin="x" * 12
    )
    found = bob.json("discover", "--directory", directory, "--wait", 60)["gossips"]
    assert found == [{"hash": secret["hash"], "name": "vault", "peers": 1, "password": True}]
    assert "add --mdns or --public" in bob.run("discover", "--directory", "none", "--wait", 0.1)
    assert "cannot be a name" in bob.refused("discover", "--directory", "a b")


def test_relay_flags_say_what_is_missing(agents):
    alice = agents("alice")
    assert "gossip relay serve" in alice.refused("create", "--relay")
    assert "--relay=ws://127.0.0.1:1" in alice.run(
        "create", "--relay", "ws://127.0.0.1:1", status=2
    )
    assert "not a relay's URL" in alice.refused("create", "--relay=nonsense")
    alice.configure('relays = "ws://127.0.0.1:1"')
    assert "config.toml" in alice.refused("create", "--relay")
