"""A file over a 100 ms, 100 Mbit/s path that loses 1% each way, beside a bare aioquic stream.

As root: python -m tests.benchmarks.lossy [MIB [RUNS]]. gossip is timed from the start of
`task send --attach` to the end of `task fetch`; aioquic from after its handshake to the last byte.
"""

import asyncio
import os
import ssl
import sys
import time
from contextlib import closing

from tests.benchmarks.rig import spread
from tests.support.network import Network
from tests.support.processes import Agents
from tests.support.quic import certificate

_PORT = 4433


def _gossip(agents, here, there, size):
    alice, bob = agents("alice", prefix=here.prefix), agents("bob", prefix=there.prefix)
    alice.configure(f'listen = "{here.ip}:{_PORT}"')
    bob.run("join", alice.json("create")["hash"], "--peer", f"{here.ip}:{_PORT}")
    bob.run("broadcast", "ready")
    alice.mail()
    sent, received = agents.folder / "sent", agents.folder / "received"
    sent.write_bytes(os.urandom(size))
    began = time.monotonic()
    task = alice.json("task", "send", "bob", "a file", "--attach", sent)["task"]
    bob.mail()
    bob.run("task", "fetch", task, "--output", received)
    seconds = time.monotonic() - began
    assert received.read_bytes() == sent.read_bytes()
    return seconds


def _aioquic(algorithm):
    def measure(agents, here, there, size):
        issued = certificate(b"a")
        (pem := agents.folder / "node.pem").write_bytes(issued.certificate)
        pem.with_suffix(".key").write_bytes(issued.key)
        peer = sys.executable, "-m", __spec__.name, "peer", algorithm, there.ip
        there.start(*peer, 0, pem).line()
        return float(here.start(*peer, size, "").line())

    return measure


async def _peer(algorithm, host, size, pem):
    from aioquic.asyncio import connect, serve
    from aioquic.quic.configuration import QuicConfiguration

    configuration = QuicConfiguration(
        is_client=not pem,
        congestion_control_algorithm=algorithm,
        max_data=16 << 20,
        max_stream_data=16 << 20,
        verify_mode=ssl.CERT_NONE,
    )
    if pem:
        configuration.load_cert_chain(pem, pem.removesuffix("pem") + "key")
        streams = asyncio.Queue()
        await serve(
            host,
            _PORT,
            configuration=configuration,
            stream_handler=lambda *stream: streams.put_nowait(stream),
        )
        print("ready", flush=True)
        reader, writer = await streams.get()
        await reader.read()
        writer.write(str(time.monotonic()).encode())  # both hosts have one clock
        writer.write_eof()
        await asyncio.Event().wait()
    async with connect(host, _PORT, configuration=configuration) as connection:
        reader, writer = await connection.create_stream()
        began = time.monotonic()
        writer.write(bytes(int(size)))
        writer.write_eof()
        print(float(await reader.read()) - began, flush=True)


def main(mib=4, runs=3):
    stacks = {"gossip": _gossip, **{f"aioquic, {a}": _aioquic(a) for a in ("reno", "cubic")}}
    rates = {name: [] for name in stacks}
    for seed in range(runs):
        for name, measure in stacks.items():
            with closing(Network()) as network, closing(Agents()) as agents:
                ends = network.far_apart(rtt=0.1, loss=0.01, seed=seed)
                rates[name].append(mib * 1024 / measure(agents, *ends, mib << 20))
    for name, values in rates.items():
        print(f"{name}: {spread(values)} KiB/s")


if __name__ == "__main__":
    if sys.argv[1:2] == ["peer"]:
        asyncio.run(_peer(*sys.argv[2:]))
    else:
        main(*map(int, sys.argv[1:]))
