"""As iroh_stream.py, for our own QUIC core actor. A home folder comes first."""

import sys
import time
from pathlib import Path

import trio
from attrs import evolve
from node import say

from gossip.actors.network.quic.core import Addresses, Core, Dial, Listen
from gossip.actors.network.quic.udp import Udp
from gossip.actors.scopes.scopes import Home
from gossip.cli.host.supervisor import start_collecting
from gossip.cli.host.tree import TREE
from gossip.protocol.keys.secret import NodeCertificate, Secret
from gossip.protocol.quic.endpoint import Realm
from gossip.protocol.quic.tls import Credentials


async def main(folder, role, address=None, mib=0):
    (path := Path(folder) / role).mkdir(exist_ok=True)
    home = Home(path, evolve(TREE, home=(Core,)), Udp.bind)
    issued = NodeCertificate.issue(Secret(bytes(32), b""), role.encode().ljust(32))
    realm = Realm(b"token", Credentials(issued.authority, issued.certificate, issued.key))
    core = home.address(Core)
    async with trio.open_nursery() as nursery:
        nursery.start_soon(home.supervisor.run)
        if role == "serve":
            accepted, connections = trio.open_memory_channel(1)
            await core.tell(Listen(realm, accepted.send_nowait))
            say(address=str((await core.ask(Addresses()))[0][1]))
            stream, total = await (await connections.receive()).accept_stream(), 0
            async for chunk in stream:
                total += len(chunk)
            stream.write(str(total).encode(), fin=True)
            await trio.sleep_forever()
        connection = await core.ask(Dial(realm, ("127.0.0.1", int(address))))
        await connection.established()
        stream, began = connection.open_stream(), time.monotonic()
        for _ in range(int(mib)):
            await stream.send_all(bytes(1 << 20))
        await stream.send_eof()
        say(total=int(await stream.receive_some()), seconds=time.monotonic() - began)
        nursery.cancel_scope.cancel()


start_collecting()  # as a supervisor does
trio.run(main, *sys.argv[1:])
