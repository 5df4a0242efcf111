"""The guard's looks at checkouts, and the list of uncommitted edits."""

from gossip.actors.control.calls import Call
from gossip.actors.control.handlers import handles
from gossip.actors.edits.edits import (
    Begin,
    Edits,
    End,
    Forget,
    GuardSettings,
    Refuse,
    TakeNotice,
    TakeSurvey,
)
from gossip.protocol.control.answers.edits import EditList, EditView, Looked, LookPlan, LossView
from gossip.protocol.control.answers.wakes import Notice
from gossip.protocol.control.operations.edits import (
    BeginLook,
    EndLook,
    ForgetCheckout,
    ListEdits,
    RefuseCall,
    TakeEditNotice,
)
from gossip.protocol.errors import Refusal


@handles(BeginLook)
async def begin(call: Call, request: BeginLook) -> LookPlan:
    return await call.home.address(Edits).ask(Begin(request))


@handles(EndLook)
async def end(call: Call, request: EndLook) -> Looked:
    return await call.home.address(Edits).ask(End(request))


@handles(ForgetCheckout)
async def forget(call: Call, request: ForgetCheckout) -> None:
    await call.home.address(Edits).ask(Forget(request.checkout))


@handles(RefuseCall)
async def refuse(call: Call, request: RefuseCall) -> bool:
    return await call.home.address(Edits).ask(Refuse(request))


@handles(TakeEditNotice)
async def notice(call: Call, request: TakeEditNotice) -> Notice:
    return {"notice": await call.home.address(Edits).ask(TakeNotice(request))}


@handles(ListEdits)
async def list_(call: Call, _: ListEdits) -> EditList:
    if not call.home.config.of(GuardSettings).guard:
        raise Refusal("the guard is off; remove `guard` from config.toml, and run `gossip stop`")
    survey = await call.home.address(Edits).ask(TakeSurvey())
    remote = {agent.fingerprint: agent for agents in survey.remote.values() for agent in agents}
    rows = [
        (edit.path, edit.who, checkout, edit.since, edit.who in survey.local, True)
        for checkout, ledger in survey.ledgers.items()
        for edit in ledger.edits
    ]
    rows += [
        (file.path, agent.name, file.checkout, file.since, True, False)
        for agent in remote.values()
        for file in agent.shared.files
    ]
    edits: list[EditView] = [
        {"path": path, "who": who, "checkout": at, "since": since, "live": live, "local": local}
        for path, who, at, since, live, local in sorted(rows, key=lambda row: (row[2], *row[:2]))
    ]
    lost: list[LossView] = [
        {
            "id": loss.id,
            "who": loss.who,
            "checkout": checkout,
            "time": loss.time,
            "files": [{"path": e.path, "base": e.base, "snapshot": e.snapshot} for e in loss.edits],
        }
        for checkout, ledger in survey.ledgers.items()
        for loss in ledger.losses
    ]
    return {"edits": edits, "lost": lost, "checkouts": list(survey.ledgers)}
