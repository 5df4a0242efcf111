"""Relays for tests: in this process on loopback, or as `gossip relay serve`."""

import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
import trio
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from gossip.actors.store import deposits, events
from gossip.actors.store.database import Db
from gossip.lookups.relay.server import Limits, open_relay
from tests.support.processes import PATIENCE
from tests.support.world import Agent, live_through


class Relay:
    """It comes back on the same port, with the same folder."""

    def __init__(self, nursery, folder, limits):
        self._nursery, self.folder, self._limits = nursery, folder, limits
        self.port, self.skew = 0, 0.0

    @property
    def url(self):
        return f"ws://127.0.0.1:{self.port}"

    def age(self, seconds):
        db = Db(self.folder)
        with closing(db.connection):
            live_through(db, time.time() + self.skew, seconds)
        self.skew += seconds

    async def start(self):
        listeners = await trio.open_tcp_listeners(self.port, host="127.0.0.1")
        self.port = listeners[0].socket.getsockname()[1]
        self._life, self._ended = trio.CancelScope(), trio.Event()
        await self._nursery.start(self._live, listeners)
        return self

    async def stop(self):
        self._life.cancel()
        await self._ended.wait()

    async def _live(self, listeners, task_status):
        with self._life:
            async with open_relay(
                self.folder, listeners, self._limits, lambda: time.time() + self.skew
            ):
                task_status.started()
                await trio.sleep_forever()
        self._ended.set()


@pytest.fixture(name="relays")
async def relays_fixture(nursery, tmp_path):
    """`await relays(**limits)` starts one."""
    started = []

    async def start(**limits):
        started.append(Relay(nursery, tmp_path / f"relay-{len(started)}", Limits(**limits)))
        return await started[-1].start()

    return start


def serve(agent, listen="127.0.0.1:0", *flags, **options):
    """A relay process, and its URL."""
    running = agent.start("relay", "serve", "--listen", listen, "--json", *flags, **options)
    return running, running.json()["url"]


def certify(folder, ip):
    """The paths of a self-signed certificate for an address, and of its key."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name, day = x509.Name.from_rfc4514_string("CN=relay"), timedelta(1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address(ip))]), False)
        .sign(key, hashes.SHA256())
    )
    paths = folder / "certificate.pem", folder / "key.pem"
    paths[0].write_bytes(certificate.public_bytes(Encoding.PEM))
    paths[1].write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    return paths


async def without_udp(world, name, **options):
    """An agent whose home, new or restarted, can reach others only through a relay."""
    home = await world.home(name, **options)
    world.unplugged.add(home.path)
    return Agent(home, name)


async def relayed_gossip(world, urls, *names):
    agents = [await without_udp(world, name) for name in names]
    terms = {"name": "secret-project", "lookups": ["relay"], "relays": urls}
    hash = (await agents[0]("create", terms=terms))["hash"]
    for agent in agents[1:]:
        await agent("join", hash=hash)
    return agents


async def eventually(look):
    """For what rings no bell, such as a row in another's store."""
    with trio.fail_after(PATIENCE):
        while not (found := await look()):  # noqa: ASYNC110
            await trio.sleep(0.01)
    return found


async def carried(agent, id, copies=1):
    """Wait until so many depots keep one of an agent's messages, and say which."""
    member = await agent.member()
    [event] = await member.transact(events.find, member.node.row, member.key, id)

    async def look():
        found = await member.transact(deposits.carriers, member.node.row, event, agent.home.clock())
        return len(found) >= copies and found

    found = await member.node.bell.until(look, PATIENCE)
    assert found, "nobody carries it"
    return found
