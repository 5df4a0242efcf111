"""Hosts in network namespaces of the test's own making. No packet can leave them.

    internet = network.bridge()
    alice = agents("alice", prefix=network.host(internet).prefix)
    bob = agents("bob", prefix=network.behind(SYMMETRIC, internet).prefix)

Name `network` before `agents` in a test's arguments, so that supervisors stop first.
"""

import itertools
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.processes import PATIENCE, Running

NONE, PRESERVING, SYMMETRIC = NATS = "none", "port-preserving", "symmetric"
_MASQUERADE = {PRESERVING: "masquerade", SYMMETRIC: "masquerade fully-random"}
# Like a home router, it drops what nobody inside asked for.
_ROUTER = """
table ip router {
    chain out { type nat hook postrouting priority srcnat; oifname eth0 %s; }
    chain in { type filter hook input priority 0; iifname eth0 ct state new drop; }
    chain through { type filter hook forward priority 0; iifname eth0 ct state new drop; }
}
"""

DEBIAN_PYTHON = "/usr/bin/python3"  # libtorrent has no build for ours


class Host:
    def __init__(self, network, name):
        self._network, self.name = network, name
        self.prefix = ["ip", "netns", "exec", name]
        self.ip = self.ip6 = self.gateway = None  # on its first interface
        self.devices = (f"eth{number}" for number in itertools.count())

    def run(self, *command, stdin=""):
        done = subprocess.run(
            [*self.prefix, *map(str, command)],
            input=stdin,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
        assert done.returncode == 0, (command, done.stderr)
        return done.stdout

    def start(self, *command, **options):
        """A process that is ended with the test."""
        process = subprocess.Popen(
            [*self.prefix, *map(str, command)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            **options,
        )
        self._network.running.append(Running(process))
        return self._network.running[-1]

    def configure(self, *lines):
        """Each line is the arguments of an `ip` command."""
        self.run("ip", "-batch", "-", stdin="\n".join(lines))

    def drop(self, match=""):
        """Drop packets, both ways and beyond loopback, that an nftables expression matches."""
        rules = f"""table inet faults {{
            chain in {{ type filter hook prerouting priority 0; iifname != lo {match} drop; }}
            chain out {{ type filter hook postrouting priority 0; oifname != lo {match} drop; }}
        }}"""
        self.run("nft", "-f", "-", stdin=rules)

    def capture(self, path, device="any"):
        """Start tcpdump. Returns a function that ends it, and gives a line for each packet."""
        command = "tcpdump", "-i", device, "--immediate-mode", "-Z", "root", "-w", path
        dump = self.start(*command, stderr=subprocess.STDOUT)
        while "listening on" not in dump.line():
            pass

        def packets():
            dump.end()
            return self.run("tcpdump", "-n", "-r", path).splitlines()

        return packets

    def block_udp(self):
        self.drop("meta l4proto udp")

    def lose(self, percent):
        self.drop(f"numgen random mod 100 < {percent}")

    def heal(self):
        self.run("nft", "delete", "table", "inet", "faults")


class Bridge:
    """One network segment, in a namespace of its own."""

    def __init__(self, switch, number, families):
        self.switch, self._number, self._families = switch, number, families
        self._hosts = itertools.count(1)
        switch.configure("link add br0 type bridge mcast_snooping 0", "link set br0 up")

    def plug(self, host):
        """Give a host another interface, on this bridge. Returns its first address there."""
        device, number = next(host.devices), next(self._hosts)
        self.switch.configure(
            f"link add port{number} type veth peer name {device} netns {host.name}",
            f"link set port{number} master br0 up",
        )
        return self._address(host, device, number)

    def readdress(self, host, device="eth0"):
        """Take away a host's addresses, and give it new ones."""
        host.configure(f"address flush dev {device} scope global")
        host.ip = host.ip6 = None
        return self._address(host, device, next(self._hosts))

    def _address(self, host, device, number):
        ip = f"10.77.{self._number}.{number}" if 4 in self._families else None
        ip6 = f"fd77:{self._number}::{number}" if 6 in self._families else None
        host.configure(
            f"address add {ip}/24 dev {device}" if ip else "",
            f"address add {ip6}/64 dev {device} nodad" if ip6 else "",
            f"link set {device} up",
        )
        host.ip, host.ip6 = host.ip or ip, host.ip6 or ip6
        return ip or ip6


class Network:
    def __init__(self):
        self._stem = f"gossip-{os.getpid()}-{os.urandom(3).hex()}"
        self._hosts, self._bridges, self.running = [], itertools.count(1), []

    def host(self, *bridges):
        """A machine with an interface on each bridge. With none it has only loopback."""
        host = Host(self, f"{self._stem}-{len(self._hosts)}")
        subprocess.run(["ip", "netns", "add", host.name], check=True)
        self._hosts.append(host)
        host.run(
            "sh", "-c", "ip link set lo up; echo 0 >/proc/sys/net/ipv6/conf/default/accept_dad"
        )
        for bridge in bridges:
            bridge.plug(host)
        return host

    def bridge(self, families=(4,)):
        return Bridge(self.host(), next(self._bridges), families)

    def behind(self, nat, internet):
        """A machine that reaches `internet` through a router of its own with this kind of NAT."""
        if nat == NONE:
            return self.host(internet)
        gateway, inside = self.host(internet), self.bridge()
        gateway.run("sh", "-c", "echo 1 >/proc/sys/net/ipv4/ip_forward")
        gateway.run("nft", "-f", "-", stdin=_ROUTER % _MASQUERADE[nat])
        via, host = inside.plug(gateway), self.host(inside)
        host.configure(f"route add default via {via}")
        host.gateway = gateway
        return host

    def far_apart(self, rtt, loss, megabits=100, seed=0):
        """Two machines at the ends of one slow path, which loses this share each way."""
        script, middle = Path(__file__).with_name("long_path.py"), self.host()
        middle.start(sys.executable, script, rtt / 2, loss, megabits, seed).line()
        number, ends = next(self._bridges), (self.host(), self.host())
        for index, host in enumerate(ends):
            host.ip = f"10.77.{number}.{index + 1}"
            middle.configure(f"link set end{index} netns {host.name}")
            host.configure(f"address add {host.ip}/24 dev end{index}", f"link set end{index} up")
        return ends

    def dht(self, internet):
        """libtorrent nodes on a host of their own. Its `config` is the line that names them."""
        host = self.host(internet)
        script = Path(__file__).with_name("libtorrent_dht.py")
        nodes = host.start(DEBIAN_PYTHON, script, host.ip or host.ip6)
        nodes.config = f'dht_bootstrap = ["{nodes.json()[0]}"]\n'
        return nodes

    def close(self):
        for running in self.running:
            running.end()
        for host in self._hosts:
            subprocess.run(["ip", "netns", "delete", host.name], check=True)


@pytest.fixture
def network():
    network = Network()
    yield network
    network.close()
