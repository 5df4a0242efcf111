"""The path and the time to join, for each pair of NATs. As root: python -m tests.benchmarks.nats"""

from contextlib import closing

from tests.benchmarks.rig import sized
from tests.support.nat_matrix import CELLS, nat_matrix
from tests.support.network import Network
from tests.support.processes import Agents

_CELLS = sized(CELLS, CELLS[:1])


def _column(with_relay):
    with closing(Network()) as network, closing(Agents()) as agents:
        found = nat_matrix(network, agents, _CELLS, with_relay, patience=20, settle=sized(5, 0))
    return [f"{path}, {seconds:.1f} s" if path else "no path" for path, seconds in found.values()]


if __name__ == "__main__":
    print("| Creator's NAT | Joiner's NAT | DHT alone | DHT and relay |\n|---|---|---|---|")
    for cell, *columns in zip(_CELLS, _column(False), _column(True), strict=True):
        print(f"| {' | '.join([*cell, *columns])} |")
