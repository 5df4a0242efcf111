"""`serve` prints its address and counts a stream's bytes. `send ADDRESS MIB` prints the seconds."""

import asyncio
import ctypes
import json
import sys
import time

import iroh
from iroh import iroh_ffi
from node import say


def write(self, value):
    """The binding copies a byte at a time, which would flatter us."""
    with self._reserve(len(value)):
        start = ctypes.addressof(self.rbuf.data.contents) + self.rbuf.len
        ctypes.memmove(start, value, len(value))


async def main(role, address=None, mib=0):
    iroh_ffi._UniffiRustBufferBuilder.write = write
    iroh_ffi.uniffi_set_event_loop(asyncio.get_running_loop())
    endpoint = await iroh.Endpoint.bind(
        iroh.EndpointOptions(
            preset=iroh.preset_minimal(),
            bind_addr="127.0.0.1:0",
            alpns=[b"bench"],
            relay_mode=iroh.RelayMode.disabled(),
        )
    )
    if role == "serve":
        say(address=json.dumps([str(endpoint.id()), endpoint.addr().direct_addresses()]))
        connection = await (await (await endpoint.accept_next()).accept()).connect()
        stream, total = await connection.accept_bi(), 0
        incoming = stream.recv()
        while chunk := await incoming.read(1 << 20):
            total += len(chunk)
        await stream.send().write_all(str(total).encode())
        await stream.send().finish()
        await connection.closed()
    else:
        id, addresses = json.loads(address)
        peer = iroh.EndpointAddr(iroh.EndpointId.from_string(id), None, addresses)
        connection = await endpoint.connect(peer, b"bench")
        stream, began = await connection.open_bi(), time.monotonic()
        outgoing = stream.send()
        for _ in range(int(mib)):
            await outgoing.write_all(bytes(1 << 20))
        await outgoing.finish()
        say(total=int(await stream.recv().read_to_end(99)), seconds=time.monotonic() - began)


asyncio.run(main(*sys.argv[1:]))
