"""As iroh_stream.py, for qh3 or aioquic. The library and the folder of a key come first."""

import asyncio
import importlib
import ssl
import sys
import time

from node import say


async def main(library, folder, role, address=None, mib=0):
    quic = importlib.import_module(f"{library}.asyncio")
    configuration = importlib.import_module(f"{library}.quic.configuration").QuicConfiguration(
        is_client=role == "send",
        alpn_protocols=["bench"],
        max_data=16 << 20,
        max_stream_data=16 << 20,
        verify_mode=ssl.CERT_NONE,
    )

    async def count(reader, writer):
        total = 0
        while chunk := await reader.read(1 << 20):
            total += len(chunk)
        writer.write(str(total).encode())
        writer.write_eof()

    if role == "serve":
        configuration.load_cert_chain(f"{folder}/certificate.pem", f"{folder}/key.pem")
        streams = asyncio.Queue()
        await quic.serve(
            "127.0.0.1",
            4433,
            configuration=configuration,
            stream_handler=lambda *stream: streams.put_nowait(stream),
        )
        say(address="4433")
        while True:
            await count(*await streams.get())
    async with quic.connect("127.0.0.1", int(address), configuration=configuration) as connection:
        reader, writer = await connection.create_stream()
        began = time.monotonic()
        for _ in range(int(mib)):
            writer.write(bytes(1 << 20))
        writer.write_eof()
        say(total=int(await reader.read()), seconds=time.monotonic() - began)


asyncio.run(main(*sys.argv[1:]))
