"""A2A's operations. Those that call a method are downloads, with a frame for every result.

A frame is `{"result": …}` or `{"error": …}` as in JSON-RPC, `{"task", "revision"}` once a message
has been taken, or at the end `{"loan", "timed_out"}`. The modules behind this load on first use,
to keep the supervisor's start quick.
"""

import math

from gossip.actors.a2a.frames import give
from gossip.actors.calls import Call, Json
from gossip.actors.features.tasks import find
from gossip.actors.runtime.mailbox import Unavailable
from gossip.actors.scopes import Feature
from gossip.actors.store.actor import StoreFailed
from gossip.protocol.errors import Refusal
lazy from gossip.actors.a2a import relaying
lazy from gossip.actors.a2a.methods import Invocation
lazy from gossip.protocol.a2a_rpc import Code, RpcError, read


async def invoke(
    call: Call,
    *,
    peer: str | None,
    method: str,
    params: Json,
    wait: float = math.inf,
    files: str = "",
) -> Json:
    member, to = await call.addressee(peer) if peer else (await call.member(), None)
    invocation = Invocation(call, member, to, wait, files)
    try:
        await invocation.run(method, params)
    except Refusal as refusal:
        is_ours = isinstance(refusal, StoreFailed | Unavailable)
        code = Code.INTERNAL_ERROR if is_ours else Code.INVALID_PARAMS
        error = refusal if isinstance(refusal, RpcError) else RpcError(code, str(refusal))
        await give(call, error=error.as_json())
    await give(call, loan=invocation.loan, timed_out=invocation.timed_out)
    return {}


async def watch(call: Call, *, id: str, revision: int, files: str = "") -> Json:
    await Invocation(call, await call.member(), None, math.inf, files).watch(id, revision)
    return {}


async def caller(call: Call) -> Json:
    """Fields for a `Caller` that means this one member for good."""
    member = await call.member()
    return {"name": member.name, "gossip": str(member.node.hash)}


async def latest(call: Call, *, id: str) -> Json:
    member, row = await find(call, id)
    return await relaying.latest(member, row.task)


async def report(call: Call, *, id: str, report: Json) -> Json:
    member, row = await find(call, id)
    await relaying.report(member, row.task, read(relaying.Report, report))
    return {}


FEATURE = Feature(
    operations={
        "a2a.call": invoke,
        "a2a.watch": watch,
        "a2a.caller": caller,
        "a2a.latest": latest,
        "a2a.report": report,
    }
)
