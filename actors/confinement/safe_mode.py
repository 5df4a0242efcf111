"""Safe mode stops checks and `setup`, as it stops workers that may write."""

from contextlib import suppress
from pathlib import Path

import trio

from gossip.actors.client.blocking import Client
from gossip.actors.client.dialer import WhenAbsent
from gossip.protocol.control.caller import Caller
from gossip.protocol.control.operations.security import RunAudit
from gossip.protocol.errors import Absent, Refusal


async def refuse_if_on(gossip_home: Path) -> None:
    if await trio.to_thread.run_sync(_is_on, gossip_home):
        raise Refusal(
            "safe mode is on, so no check or setup runs here; "
            "end it with `gossip security leave-safe-mode`"
        )


def _is_on(gossip_home: Path) -> bool:
    with suppress(Absent), Client(str(gossip_home), Caller(), WhenAbsent.REFUSE) as client:
        return client.call(RunAudit())["safe_mode"]
    return False
