"""Following a supervisor's changes. Nothing here starts one."""

from collections.abc import Callable

import trio

from gossip.actors.client.asynchronous import AsyncClient
from gossip.actors.client.dialer import WhenAbsent
from gossip.actors.client.liveness import unless_frozen
from gossip.protocol.control.answers.watch import Sections
from gossip.protocol.control.caller import Caller
from gossip.protocol.control.operation import Operation
from gossip.protocol.control.operations.watch import Watch
from gossip.protocol.errors import Absent, Lost, Refusal

_RETRY = 0.25
_ABSENT = "no supervisor is running: any command, such as `gossip status`, starts one"


async def call[R](home: str, caller: Caller, request: Operation[R]) -> R:
    with AsyncClient(home, caller, WhenAbsent.REFUSE) as client:
        return await unless_frozen(client, lambda: client.call(request))


async def follow(
    home: str, caller: Caller, gossip: str, hear: Callable[[Sections, str], None]
) -> None:
    """Pass on each change to a gossip, for ever. While there can be none, the text says why."""

    async def watch() -> None:
        items = await client.open(Watch(gossip=gossip))
        while changed := await items.next():
            hear(changed, "")

    while True:
        try:
            with AsyncClient(home, caller, WhenAbsent.REFUSE) as client:
                await unless_frozen(client, watch)
        except Absent, Lost:
            hear({}, _ABSENT)
        except Refusal as refusal:
            hear({}, str(refusal))
        await trio.sleep(_RETRY)
