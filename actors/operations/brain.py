"""The activity log: switching it, feeding it, and handing it to a client as ChatML."""

import json

from gossip.actors.control import addressing
from gossip.actors.control.calls import Call
from gossip.actors.control.handlers import Send, handles, streams
from gossip.actors.knowledge.brain import Brain, Clear, Fold, Note, Switch
from gossip.actors.scopes.scopes import Home
from gossip.actors.store import brain, identities, insights
from gossip.actors.store.brain import Mode, Turn
from gossip.actors.store.database import Db
from gossip.protocol.control.answers.brain import BrainStatus
from gossip.protocol.control.hooks import PROMPT, START, TOOL
from gossip.protocol.control.operations.brain import (
    ClearBrain,
    CollectBrain,
    NoteTurns,
    SwitchBrain,
)


@handles(SwitchBrain)
async def autolog(call: Call, request: SwitchBrain) -> BrainStatus:
    home, me = call.home, await addressing.identity(call.home, call.caller)
    if request.mode:
        await home.address(Brain).ask(Switch(me.key, Mode(request.mode)))
    mode, _ = await home.transact(brain.state, me.key)
    return {
        "name": me.name,
        "autolog": mode is not Mode.OFF,
        "mode": mode.value,
        "harness": mode is Mode.HARNESS,
        "turns": await home.transact(brain.count, me.key),
    }


@streams(CollectBrain)
async def collect(call: Call, _: CollectBrain, send: Send[bytes]) -> None:
    home, me = call.home, await addressing.identity(call.home, call.caller)
    await home.address(Brain).ask(Fold(me.key))
    for conversation in await home.transact(brain.conversations, me.key):
        after = 0
        while page := await home.transact(brain.turns, me.key, conversation, after):
            after = page[-1][0]
            messages = [{"role": turn.role, "content": turn.content} for _, turn in page]
            await send(json.dumps({"messages": messages}).encode() + b"\n")


@handles(ClearBrain)
async def clear(call: Call, _: ClearBrain) -> BrainStatus:
    me = await addressing.identity(call.home, call.caller)
    await call.home.address(Brain).ask(Clear(me.key))
    return await autolog(call, SwitchBrain())


@handles(NoteTurns)
async def note(call: Call, request: NoteTurns) -> None:
    me = await addressing.identity(call.home, call.caller)
    turns = [Turn(turn.role, turn.content) for turn in request.turns]
    call.home.address(Brain).offer(Note(me.key, request.session[:200], turns))


async def has_chores(home: Home, name: str, moment: str) -> bool:
    """Whether a hook has more to do than give its notice."""

    def is_due(db: Db) -> bool:
        if not (key := identities.key_of(db, name)):
            return False
        if moment == START:
            return bool(insights.memories(db, key, home.clock()))
        return brain.state(db, key)[0] is Mode.HARNESS

    return moment in (START, PROMPT, TOOL) and await home.transact(is_due)
