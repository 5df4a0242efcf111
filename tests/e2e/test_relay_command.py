"""`gossip relay`, with real processes. Those between machines are in test_relay_networks.py."""

import socket
import sqlite3
from contextlib import closing

import pytest

from gossip.protocol import pasted
from tests.support.relays import certify, serve


@pytest.mark.system
def test_mail_and_a_file_outlive_their_sender_and_the_relay_and_nothing_there_is_readable(agents):
    host, alice, bob = agents("host"), agents("alice-the-sender"), agents("bob-the-reader")
    with (agents.folder / "relay.log").open("ab") as log:
        relay, url = serve(host, stderr=log)
        created = alice.json("create", "secret-project", f"--relay={url}")
        joined = bob.json("join", created["hash"])
        bob.run("stop")
        (agents.folder / "plans.txt").write_bytes(plans := b"the plans " * 100_000)
        sent = [
            alice.json("msg", bob.name, "the private words", "--attach", "plans.txt"),
            alice.json("broadcast", "the public words"),
        ]
        for message in sent:
            shown = alice.json("show", message["id"], "--until", "carried", "--wait", 60)
            assert (shown["status"], shown["carried_by"]) == ("queued", [url])
        alice.kill()
        relay.process.kill()
        relay.process.wait()
        serve(host, url.removeprefix("ws://"), stderr=log)

    files = [*(host.home / "relay").iterdir(), agents.folder / "relay.log"]
    disk = b"".join(file.read_bytes() for file in files)
    assert len(disk) > len(plans)
    prints = [agent["me"]["fingerprint"] for agent in (created, joined)]
    words = ["private words", "public words", "the plans", "plans.txt", "secret-project"]
    secrets = [word.encode() for word in (*words, *prints, alice.name, bob.name, "127.0.0.1")]
    secrets += [*map(bytes.fromhex, prints), pasted.read(created["hash"], "hash")[:16]]
    with closing(sqlite3.connect(bob.home / "gossip.db")) as db:
        query = "SELECT key, sealing_key, node FROM roster"
        secrets += [value for row in db.execute(query) for value in row]
    assert [secret for secret in secrets if secret in disk] == []

    assert {event["text"] for event in bob.mail(2)} == {"the private words", "the public words"}
    bob.run("show", sent[0]["id"], "--output", "got.txt")
    assert (agents.folder / "got.txt").read_bytes() == plans


def test_a_relay_serves_tls_to_those_who_trust_its_certificate(agents):
    trusting, wary = agents("trusting"), agents("wary")
    certificate, key = certify(agents.folder, "127.0.0.1")
    relay, url = serve(agents("host"), "127.0.0.1:0", "--cert", certificate, "--key", key)
    assert url.startswith("wss://")
    trusting.env["SSL_CERT_FILE"] = str(certificate)
    for agent, detail in ((trusting, "answers"), (wary, "its certificate is not trusted")):
        agent.configure(f'relays = ["{url}"]')
        agent.run("create", "test", "--relay")
        assert agent.call("relay.check")["checks"][0]["detail"].startswith(detail)
    assert url in wary.run("relay", "list")
    relay.process.terminate()
    assert relay.rest() == [] and relay.process.returncode == 0


def test_bad_flags_are_explained(agents):
    host = agents("host")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        listen = f"127.0.0.1:{taken.getsockname()[1]}"
        assert "cannot listen on" in host.refused("relay", "serve", "--listen", listen)
    (agents.folder / "junk").write_text("not a certificate")
    flags = "relay", "serve", "--listen", "127.0.0.1:0"
    assert "PEM" in host.refused(*flags, "--cert", "junk")
    assert "cannot use" in host.refused(*flags, "--data", "junk")
