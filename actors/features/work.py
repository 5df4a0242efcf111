"""What `gossip work` asks of its supervisor."""

import json
from contextlib import suppress

import trio
from attrs import asdict

from gossip.actors.calls import Call, Json
from gossip.actors.features import trust
from gossip.actors.features.tasks import find
from gossip.actors.scopes import Feature, Member
from gossip.actors.shift import (
    MAX_SLOTS,
    End,
    Offer,
    Outlet,
    Shift,
    Start,
    Turn,
    is_active,
    mark_read,
)
from gossip.actors.store import legs
from gossip.actors.views import WHOLE, event_view, parts_view
from gossip.protocol.errors import Refusal
from gossip.protocol.identity import fingerprint
from gossip.protocol.trust import Capability


async def serve(
    call: Call, *, slots: int, harness: str = "", model: str = "", temporary: bool = False
) -> Json:
    """Streams lists of turns, until the caller is in no gossip. A `whole` list is all there is."""
    outlet = Outlet("worker")
    members: list[Member] = []

    async def is_out_of_date() -> bool:
        return await _members(call) != members

    async def watch() -> None:
        while True:
            await call.home.bell.until(is_out_of_date)
            outlet.nudge(None)
            await call.home.bell.next_ring().wait()

    async def send(turns: list[Turn], whole: bool) -> None:
        await call.client.send(
            json.dumps({"whole": whole, "turns": [*map(asdict, turns)]}).encode()
        )

    refusal = None
    async with trio.open_nursery() as nursery:
        try:
            if not 0 < slots <= MAX_SLOTS:
                raise Refusal(f"a worker has from 1 to {MAX_SLOTS} slots")
            offer = Offer(slots, temporary)
            members += await call.members()
            nursery.start_soon(watch)
            while members:
                shifts = [member.need(Shift) for member in members]
                asked = [await shift.ask(Start(outlet, offer, harness, model)) for shift in shifts]
                await send([turn for turns in asked for turn in turns], whole=True)
                while None not in (news := await outlet.receive()):
                    await send(list(filter(None, news)), whole=False)
                members[:] = await _members(call)
        except (Refusal, trio.BrokenResourceError) as error:
            refusal = error  # raised in here, it would leave the nursery wrapped in a group
        finally:
            nursery.cancel_scope.cancel()
            for member in members:
                member.need(Shift).nudge(End(outlet))
    if refusal:
        raise refusal
    return {}


async def _members(call: Call) -> list[Member]:
    with suppress(Refusal):
        return await call.members()
    return []


async def take(
    call: Call, *, id: str, capability: Capability, allow: tuple[str, ...], write: bool
) -> Json:
    """All that has been said in a task and any `refusal` to run it, or nothing if it is idle."""
    member, row = await find(call, id)
    node, task = member.node, row.task
    if not is_active(task):
        return {}
    said = await member.transact(legs.of, node.row, member.key, task)
    await mark_read(member, [task.id])
    views = [event_view(node, event, WHOLE) for event in said]
    talk = [v for v in views if v.get("verb") in ("ask", "answer", "revise")]
    # The worker's node reports each request back, which makes a second leg with its verb.
    talk = [v for v in talk if ("state" in v) == (v["verb"] == "ask")]
    turn = f"{task.id}:{1 + sum(v['verb'] != 'ask' for v in talk)}"
    check = await trust.check(
        call, peer=fingerprint(task.peer), capability=capability, use=turn, allow=allow, write=write
    )
    return {
        "worker": member.name,
        "from": row.peer_name,
        "refusal": check["refusal"],
        "local": task.peer in node.members,
        "brief": parts_view(task.brief.parts, WHOLE),
        "earlier": parts_view(task.result, WHOLE) if task.artifacts else None,
        "talk": talk,
    }


FEATURE = Feature(operations={"work.serve": serve, "work.take": take})
