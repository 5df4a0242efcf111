"""Joining across every pair of NATs."""

import itertools
import time
from concurrent.futures import ThreadPoolExecutor

from tests.support.network import NATS
from tests.support.processes import PATIENCE
from tests.support.relays import serve

CELLS = list(itertools.product(NATS, NATS))  # the creator's NAT, and the joiner's


def nat_matrix(network, agents, cells, with_relay, patience=PATIENCE, settle=0):
    """For each cell, the path `settle` seconds after it connects, and the seconds that took.

    Each cell is a gossip of its own between a pair of hosts of its own. All run at once.
    """
    internet = network.bridge()
    dht, terms = network.dht(internet), {"name": "cell", "lookups": ["dht"]}
    if with_relay:
        host = network.host(internet)
        _, url = serve(agents("relay", prefix=host.prefix), f"{host.ip}:7447")
        terms |= {"lookups": ["dht", "relay"], "relays": [url]}
    hosts = {}
    for side, nat in {(side, cell[side]) for cell in cells for side in (0, 1)}:
        hosts[side, nat] = agents("host", prefix=network.behind(nat, internet).prefix)
        hosts[side, nat].configure(dht.config)
        hosts[side, nat].run("status")

    def run(cell):
        creator, joiner = (
            agents(f"{'.'.join(cell)}.{side}", beside=hosts[side, cell[side]]) for side in (0, 1)
        )
        hash = creator.call("create", terms=terms)["hash"]
        began = time.monotonic()
        joiner.call("join", hash=hash)
        while not _path(joiner):
            if time.monotonic() > began + patience:
                return None, None
            time.sleep(0.1)
        seconds = time.monotonic() - began
        time.sleep(settle)
        return _path(joiner), seconds

    with ThreadPoolExecutor(len(cells)) as pool:
        return dict(zip(cells, pool.map(run, cells), strict=True))


def _path(agent):
    paths = [peer["reach"] for peer in agent.call("peers")["peers"]]
    return next((path for path in paths if path in ("direct", "relay")), None)
