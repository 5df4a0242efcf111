"""What `gossip work` asks of its supervisor."""

from contextlib import suppress
from functools import partial

import trio

from gossip.actors.control.calls import Call
from gossip.actors.control.handlers import Send, handles, streams
from gossip.actors.mail.views import WHOLE, event_view, parts_view
from gossip.actors.operations import trust
from gossip.actors.operations.tasks import find
from gossip.actors.scopes.scopes import Member
from gossip.actors.store import legs
from gossip.actors.tasks.worker_feed import (
    MAX_SLOTS,
    End,
    Start,
    Subscriber,
    Taking,
    Turn,
    WorkerFeed,
    WorkerOffer,
    WorkSettings,
    is_active,
    mark_read,
)
from gossip.protocol import codec
from gossip.protocol.control.answers.work import TakenTurn, TurnNews, WorkConfig, WorkNews
from gossip.protocol.control.operations.trust import CheckPermission
from gossip.protocol.control.operations.work import ReadWorkConfig, ServeWork, TakeTurn
from gossip.protocol.errors import Refusal, ShutOut
from gossip.protocol.keys.identity import fingerprint
from gossip.protocol.work.budget import Metering


@streams(ServeWork)
async def serve(call: Call, request: ServeWork, send: Send[WorkNews]) -> None:
    subscriber = Subscriber("worker")
    members: list[Member] = []
    reasons: list[str] = []

    async def is_out_of_date() -> bool:
        return await _members(call) != members or _shut_out(members) != reasons

    async def watch() -> None:
        while True:
            await call.home.bell.until(is_out_of_date)
            subscriber.nudge(None)
            await call.home.bell.next_ring().wait()

    async def tell(turns: list[Turn], whole: bool) -> None:
        told: list[TurnNews] = [
            {"task": t.task, "active": t.active, "peer": fingerprint(t.peer)} for t in turns
        ]
        await send({"whole": whole, "turns": told, "shut_out": reasons})

    refusal = None
    async with trio.open_nursery() as nursery:
        try:
            if not 0 < request.slots <= MAX_SLOTS:
                raise Refusal(f"a worker has from 1 to {MAX_SLOTS} slots")
            offer = WorkerOffer(
                request.slots, request.temporary, codec.parse(Metering, request.metering)
            )
            members += await call.members()
            nursery.start_soon(watch)
            while members:
                reasons[:] = _shut_out(members)
                if all(member.why_out for member in members):
                    raise ShutOut(reasons[0])
                start = partial(Start, subscriber, offer, request.harness, request.model)
                asked = [await member.need(WorkerFeed).ask(start()) for member in members]
                await tell([*turns for turns in asked], whole=True)
                while None not in (news := await subscriber.receive()):
                    await tell(list(filter(None, news)), whole=False)
                members[:] = await _members(call)
        except (Refusal, trio.BrokenResourceError) as error:
            refusal = error  # raised in here, it would leave the nursery wrapped in a group
        finally:
            nursery.cancel_scope.cancel()
            for member in members:
                member.need(WorkerFeed).nudge(End(subscriber))
    if refusal:
        raise refusal


def _shut_out(members: list[Member]) -> list[str]:
    return [member.why_out for member in members if member.why_out]


async def _members(call: Call) -> list[Member]:
    with suppress(Refusal):
        return await call.members()
    return []


@handles(ReadWorkConfig)
async def config(call: Call, request: ReadWorkConfig) -> WorkConfig:
    chosen = call.home.config.reread().of(WorkSettings)
    return {"prices": codec.plain(chosen.prices), "stall_seconds": chosen.stall_seconds}


@handles(TakeTurn)
async def take(call: Call, request: TakeTurn) -> TakenTurn | None:
    member, row = await find(call, request.id)
    node, task = member.node, row.task
    if not is_active(task):
        return None
    said = await member.transact(legs.of, node.row, member.key, task)
    await mark_read(member, [task.id])
    views = [event_view(node, event, WHOLE) for event in said]
    talk = [v for v in views if v.get("verb") in ("ask", "answer", "revise")]
    # The worker's node reports each request back, which makes a second leg with its verb.
    talk = [v for v in talk if ("state" in v) == (v["verb"] == "ask")]
    turn = 1 + sum(v["verb"] != "ask" for v in talk)
    requests = [leg.entry.message for leg in said if leg.author == task.peer and leg.entry.message]
    refusal = None
    if request.capability:
        asked = CheckPermission(
            peer=fingerprint(task.peer),
            capability=request.capability,
            use=f"{task.id}:{turn}",
            allow=request.allow,
            write=request.write,
        )
        refusal = (await trust.check(call, asked))["refusal"]
    return {
        "worker": member.name,
        "from": row.peer_name,
        "fingerprint": fingerprint(task.peer),
        "turn": turn,
        "is_rerun": await member.need(WorkerFeed).ask(Taking(task.id)),
        "terms": [task.brief, *requests][-1].metadata or {},
        "report": task.metadata or {},
        "refusal": refusal,
        "local": task.peer in node.members,
        "brief": parts_view(task.brief.parts, WHOLE),
        "earlier": parts_view(task.result, WHOLE) if task.artifacts else None,
        "talk": talk,
    }
