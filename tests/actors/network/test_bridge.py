import os

import pytest
import trio

from gossip.actors.network import mesh
from gossip.actors.network.bridge import Backlog, Gateway, reach
from gossip.actors.network.quic.core import Addresses, Core
from gossip.lookups.operations.bridge import _raised
from gossip.protocol.interop.bridge import BridgeWanted
from gossip.protocol.keys import gates
from gossip.protocol.keys.hash import Terms
from gossip.protocol.mesh.overlay import Dial


async def test_a_stream_outlives_a_later_dial_that_wins(world, skipping, monkeypatch):
    gate = gates.found(Terms("bridge"), None, os.urandom)
    here, there = await world.home("here"), await world.home("there")
    async with (
        _raised(here, *gate, os.urandom(32)) as near,
        _raised(there, *gate, os.urandom(32), Gateway) as far,
    ):
        await trio.sleep(20)  # until every first dial has ended
        first = await reach(near, far.id, 10)
        ours = first.open(BridgeWanted())
        _, theirs = await (await far.address(Gateway).ask(Backlog())).receive()

        late = [Dial((await there.address(Core).ask(Addresses()))[0])]
        poll = mesh.Overlay.poll_actions
        monkeypatch.setattr(mesh, "_outranks", lambda old, new: False)
        monkeypatch.setattr(
            mesh.Overlay,
            "poll_actions",
            lambda self: poll(self) + ([late.pop()] if late and self._me == near.id else []),
        )
        await reach(near, far.id, 10)
        await trio.sleep(20)
        assert await reach(near, far.id, 10) is not first

        theirs.write(b"still here", fin=True)
        theirs.close()
        assert await ours.receive_some() == b"still here"
        ours.close()
        with trio.fail_after(60), pytest.raises(trio.BrokenResourceError, match="duplicate"):
            await first.connection.accept_stream()
