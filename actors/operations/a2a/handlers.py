"""A2A's operations. The modules behind them load on first use, to keep the start quick."""

import math

from gossip.actors.control.calls import Call
from gossip.actors.control.handlers import Send, handles, streams
from gossip.actors.operations.tasks import find
from gossip.protocol.control.answers.a2a import A2aItem, LatestRequest, PinnedCaller
from gossip.protocol.control.operations.a2a import (
    CallA2a,
    GetLatestRequest,
    PinCaller,
    ReportForAgent,
    WatchA2aTask,
)
from gossip.protocol.errors import Refusal, StoreFailed, Unavailable
lazy from gossip.actors.operations.a2a import relaying
lazy from gossip.actors.operations.a2a.methods import Invocation
lazy from gossip.protocol.interop.rpc import Code, RpcError, read


@streams(CallA2a)
async def invoke(call: Call, request: CallA2a, send: Send[A2aItem]) -> None:
    member, to = await call.addressee(request.peer) if request.peer else (await call.member(), None)
    invocation = Invocation(call, send, member, to, request.wait, request.files)
    try:
        await invocation.run(request.method, request.params)
    except Refusal as refusal:
        is_ours = isinstance(refusal, StoreFailed | Unavailable)
        code = Code.INTERNAL_ERROR if is_ours else Code.INVALID_PARAMS
        error = refusal if isinstance(refusal, RpcError) else RpcError(code, str(refusal))
        await send({"error": error.as_json()})
    await send({"loan": invocation.loan, "timed_out": invocation.timed_out})


@streams(WatchA2aTask)
async def watch(call: Call, request: WatchA2aTask, send: Send[A2aItem]) -> None:
    invocation = Invocation(call, send, await call.member(), None, math.inf, request.files)
    await invocation.watch(request.id, request.revision)


@handles(PinCaller)
async def caller(call: Call, _: PinCaller) -> PinnedCaller:
    member = await call.member()
    return {"name": member.name, "gossip": str(member.node.hash)}


@handles(GetLatestRequest)
async def latest(call: Call, request: GetLatestRequest) -> LatestRequest:
    member, row = await find(call, request.id)
    return await relaying.latest(member, row.task)


@handles(ReportForAgent)
async def report(call: Call, request: ReportForAgent) -> None:
    member, row = await find(call, request.id)
    await relaying.report(member, row.task, read(relaying.Report, request.report))
