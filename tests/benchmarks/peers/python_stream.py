"""As iroh_stream.py, for qh3 or aioquic. The library, the way and a key's folder come first.

The way is `up`, `down` or `patched`. It matters, since only qh3's client has a batching socket.
"""

import asyncio
import importlib
import socket
import ssl
import sys
import time

from node import say


async def count(reader):
    total = 0
    while chunk := await reader.read(1 << 20):
        total += len(chunk)
    return total


def pour(writer, mib):
    for _ in range(int(mib)):
        writer.write(bytes(1 << 20))


async def batching_endpoint(factory, local_addr):
    from qh3.asyncio._transport import create_optimized_datagram_transport

    sock = socket.socket(type=socket.SOCK_DGRAM)
    sock.bind(local_addr)
    return await create_optimized_datagram_transport(asyncio.get_running_loop(), factory, sock)


async def main(library, way, folder, role, address=None, mib=0):
    quic = importlib.import_module(f"{library}.asyncio")
    configuration = importlib.import_module(f"{library}.quic.configuration").QuicConfiguration(
        is_client=role == "send",
        alpn_protocols=["bench"],
        max_data=16 << 20,
        max_stream_data=16 << 20,
        verify_mode=ssl.CERT_NONE,
    )
    if role == "serve":
        configuration.load_cert_chain(f"{folder}/certificate.pem", f"{folder}/key.pem")
        streams = asyncio.Queue()
        if way == "patched":  # down, from a server that has the client's socket
            asyncio.get_running_loop().create_datagram_endpoint = batching_endpoint
        await quic.serve(
            "127.0.0.1",
            4433,
            configuration=configuration,
            stream_handler=lambda *stream: streams.put_nowait(stream),
        )
        say(address="4433")
        while True:
            reader, writer = await streams.get()
            if way == "up":
                writer.write(str(await count(reader)).encode())
            else:
                pour(writer, await reader.read())
            writer.write_eof()
    async with quic.connect("127.0.0.1", int(address), configuration=configuration) as connection:
        reader, writer = await connection.create_stream()
        began = time.monotonic()
        if way == "up":
            pour(writer, mib)
        else:
            writer.write(mib.encode())
        writer.write_eof()
        total = int(await reader.read()) if way == "up" else await count(reader)
        say(total=total, seconds=time.monotonic() - began)


asyncio.run(main(*sys.argv[1:]))
