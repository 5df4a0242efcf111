"""Relays between hosts in network namespaces."""

import os
import re
import shlex
import subprocess
import time
from pathlib import Path

import pytest

from tests.support.network import PRESERVING
from tests.support.processes import PATIENCE
from tests.support.relays import certify, serve

pytestmark = pytest.mark.system

ROOT = Path(__file__).parents[2]


def until(look):
    deadline = time.monotonic() + PATIENCE
    while not look():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def reach(agent):
    return [peer["reach"] for peer in agent.call("peers")["peers"]]


def pair(network, agents, internet, urls, hosts=None):
    hosts = hosts or [network.host(internet) for _ in range(2)]
    for host in hosts:
        host.block_udp()
    alice, bob = (
        agents(name, prefix=h.prefix) for name, h in zip(("alice", "bob"), hosts, strict=True)
    )
    bob.run("join", alice.json("create", "test", f"--relay={','.join(urls)}")["hash"])
    return alice, bob


def relay_on(host, agents, *flags):
    return serve(agents("host", prefix=host.prefix), f"{host.ip}:7447", *flags)


def test_the_relay_alone_joins_two_hosts_with_all_udp_blocked(network, agents):
    internet = network.bridge()
    _, url = relay_on(network.host(internet), agents)
    alice, bob = pair(network, agents, internet, [url])
    assert reach(bob) == ["relay"]
    task = alice.json("task", "send", "bob", "add 2 and 2")["task"]
    assert bob.mail()[0]["task"] == task
    bob.run("task", "result", task, "4")
    assert alice.mail()[0]["text"] == "4"


def test_a_relayed_link_moves_to_a_direct_path_through_two_nats_when_udp_opens(network, agents):
    internet = network.bridge()
    relay, url = relay_on(network.host(internet), agents)
    hosts = [network.behind(PRESERVING, internet) for _ in range(2)]
    alice, bob = pair(network, agents, internet, [url], hosts)
    assert reach(bob) == ["relay"]
    for host in hosts:
        host.heal()
    until(lambda: reach(alice) == reach(bob) == ["direct"])
    relay.end()
    alice.run("msg", "bob", "no relay now")
    assert bob.mail()[0]["text"] == "no relay now"


@pytest.mark.parametrize("death", ["killed", "unplugged"])
def test_the_relay_dies_mid_transfer_and_the_next_takes_over(network, agents, death):
    internet = network.bridge()
    doomed = network.host(internet)
    first, url = relay_on(doomed, agents, "--rate-mib", 2)  # so that it cannot finish the job
    _, spare = relay_on(network.host(internet), agents)
    alice, bob = pair(network, agents, internet, [url, spare])
    for agent in (alice, bob):
        until(lambda agent=agent: all(r["nodes"] for r in agent.call("relay.list")["relays"]))
    (agents.folder / "big").write_bytes(data := os.urandom(32 << 20))
    id = alice.json("msg", "bob", "a file", "--attach", "big")["id"]
    lines = [f"line {number}" for number in range(500)]
    alice.call("send", peer="bob", messages=lines[:250])

    def part_way():
        return any(part.stat().st_size for part in (bob.home / "blobs").glob("*.part"))

    until(part_way)
    first.process.kill() if death == "killed" else doomed.drop()
    assert part_way()
    alice.call("send", peer="bob", messages=lines[250:])
    assert [event["text"] for event in bob.mail(501)] == ["a file", *lines]
    bob.run("show", id, "--output", "got")
    assert (agents.folder / "got").read_bytes() == data


def test_a_host_that_can_reach_only_its_proxy_uses_https_proxy(network, agents):
    office, internet = network.bridge(), network.bridge()
    desk, gateway, server = (
        network.host(office),
        network.host(office, internet),
        network.host(internet),
    )
    certificate, key = certify(agents.folder, server.ip)
    _, url = relay_on(server, agents, "--cert", certificate, "--key", key)
    (config := agents.folder / "proxy.conf").write_text(
        f"Port 3128\nListen {gateway.ip}\nBasicAuth user secret\nLogLevel Info\n"
    )
    gateway.start("tinyproxy", "-d", "-c", config)
    until(lambda: ":3128" in gateway.run("ss", "-ltn"))
    alice, bob = (
        agents("alice", prefix=desk.prefix),
        agents("bob", prefix=network.host(internet).prefix),
    )
    alice.env["HTTPS_PROXY"] = f"http://user:secret@{gateway.ip}:3128"
    alice.env["SSL_CERT_FILE"] = bob.env["SSL_CERT_FILE"] = str(certificate)
    alice.run("join", bob.json("create", "test", f"--relay={url}")["hash"])
    assert reach(alice) == ["relay"]
    bob.run("msg", "alice", "through the proxy")
    assert alice.mail()[0]["text"] == "through the proxy"


def test_the_ssh_recipe_works_as_written(network, agents):
    internet = network.bridge()
    machines = {"laptop": network.host(internet), "VM": network.host(internet)}
    vm, folder = machines["VM"], agents.folder
    vm.block_udp()
    vm.drop("ct state new tcp dport != 22")
    for name in ("host", "user"):
        subprocess.run(
            ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / name], check=True
        )
    os.makedirs("/run/sshd", exist_ok=True)
    options = (
        f"AuthorizedKeysFile={folder}/user.pub",
        "StrictModes=no",
        "PidFile=none",
        "UsePAM=yes",
    )
    vm.start(
        "/usr/sbin/sshd",
        "-D",
        "-f",
        os.devnull,
        "-h",
        folder / "host",
        *(f"-o{o}" for o in options),
    )
    until(lambda: ":22" in vm.run("ss", "-ltn"))
    (folder / "known").write_text(f"{vm.ip} {(folder / 'host.pub').read_text()}")
    (folder / "config").write_text(
        f"Host vm\nHostName {vm.ip}\nIdentityFile {folder}/user\nIdentitiesOnly yes\n"
        f"UserKnownHostsFile {folder}/known\nBatchMode yes\n"
    )

    section = (ROOT / "docs/machines.md").read_text().partition("## A laptop and a VM")[2]
    steps = re.findall(r"^(.+?) +# on the (laptop|VM)", section.split("```")[1], re.MULTILINE)
    assert len(steps) == 4
    people = {place: agents(place.lower(), prefix=host.prefix) for place, host in machines.items()}
    hash = ""
    for line, place in steps:
        program, *words = shlex.split(line.removeprefix("echo HASH | "))
        if program == "ssh":
            machines[place].start("ssh", "-F", folder / "config", *words)
            until(lambda place=place: ":7447" in machines[place].run("ss", "-ltn"))
        elif words[0] == "relay":
            people[place].start(*words).line()
        else:
            hash = people[place].json(*words, stdin=hash)["hash"]
    assert reach(people["VM"]) == ["relay"]
    people["laptop"].run("msg", "vm", "over ssh")
    assert people["VM"].mail()[0]["text"] == "over ssh"
