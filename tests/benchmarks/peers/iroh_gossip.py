import asyncio

import iroh
from node import Tally, next_order, say


async def main():
    iroh.iroh_ffi.uniffi_set_event_loop(asyncio.get_running_loop())
    tally, joined = Tally(), asyncio.Event()

    class Callback:
        async def on_message(self, message):
            if message.type() == iroh.MessageType.RECEIVED:
                tally.heard(message.as_received().content)
            else:
                joined.set()

    options = iroh.NodeOptions(
        ipv4_addr="127.0.0.1:0", node_discovery=iroh.NodeDiscoveryConfig.NONE
    )
    node = await iroh.Iroh.memory_with_options(options)
    address = await node.net().node_addr()
    say(address=[await node.net().node_id(), address.direct_addresses()])
    while order := await asyncio.to_thread(next_order):
        if "join" in order:
            for id, addresses in order["join"]:
                key = iroh.PublicKey.from_string(id)
                await node.net().add_node_addr(iroh.NodeAddr(key, None, addresses))
            ids = [id for id, _ in order["join"]]
            sender = await node.gossip().subscribe(bytes(32), ids, Callback())
            if ids:
                await joined.wait()
            say(joined=True)
        elif "send" in order:
            await tally.send(sender.broadcast, asyncio.sleep, **order["send"])
        else:
            tally.report()


asyncio.run(main())
