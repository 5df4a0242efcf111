import multiaddr
import trio
from libp2p import new_host
from libp2p.peer.peerinfo import info_from_p2p_addr
from libp2p.pubsub.gossipsub import GossipSub
from libp2p.pubsub.pubsub import Pubsub
from libp2p.tools.anyio_service import background_trio_service
from node import Tally, next_order, say


async def main():
    tally, host = Tally(), new_host()
    router = GossipSub(
        ["/meshsub/1.1.0"],
        degree=6,
        degree_low=4,
        degree_high=12,
        heartbeat_interval=1,
        spam_protection_enabled=False,
        eclipse_protection_enabled=False,
    )
    pubsub = Pubsub(host, router, strict_signing=True)
    async with (
        host.run([multiaddr.Multiaddr("/ip4/127.0.0.1/tcp/0")]),
        background_trio_service(pubsub),
        background_trio_service(router),
        trio.open_nursery() as nursery,
    ):
        await pubsub.wait_until_ready()
        subscription = await pubsub.subscribe("t")

        async def listen():
            while True:
                message = await subscription.get()
                if message.from_id != host.get_id().to_bytes():
                    tally.heard(message.data)

        nursery.start_soon(listen)
        say(address=str(host.get_addrs()[0]))
        while order := await trio.to_thread.run_sync(next_order):
            if "join" in order:
                for address in order["join"]:
                    await host.connect(info_from_p2p_addr(multiaddr.Multiaddr(address)))
                for _ in range(5000 if order["join"] else 0):
                    if router.mesh.get("t"):
                        break
                    await trio.sleep(0.002)
                say(joined=True)
            elif "send" in order:
                await tally.send(
                    lambda data: pubsub.publish("t", data), trio.sleep, **order["send"]
                )
            else:
                tally.report()
        nursery.cancel_scope.cancel()


trio.run(main)
