"""The activity log: switching it, feeding it, and handing it to a client as ChatML."""

import json

from gossip.actors import addressing
from gossip.actors.brain import Brain, Clear, Fold, Note, Switch
from gossip.actors.calls import Call, Json
from gossip.actors.scopes import Feature, Home
from gossip.actors.store import brain, insights
from gossip.actors.store.brain import Mode, Turn
from gossip.actors.store.database import Db
from gossip.protocol.hooks import PROMPT, START, TOOL


async def autolog(call: Call, *, mode: Mode | None = None) -> Json:
    home, me = call.home, await addressing.identity(call.home, call.caller)
    if mode:
        await home.address(Brain).ask(Switch(me.key, mode))
    mode, _ = await home.transact(brain.state, me.key)
    return {
        "name": me.name,
        "autolog": mode is not Mode.OFF,
        "mode": mode.value,
        "harness": mode is Mode.HARNESS,
        "turns": await home.transact(brain.count, me.key),
    }


async def collect(call: Call) -> Json:
    """Sends a line for each conversation. A long one takes several."""
    home, me = call.home, await addressing.identity(call.home, call.caller)
    await home.address(Brain).ask(Fold(me.key))
    for conversation in await home.transact(brain.conversations, me.key):
        after = 0
        while page := await home.transact(brain.turns, me.key, conversation, after):
            after = page[-1][0]
            messages = [{"role": turn.role, "content": turn.content} for _, turn in page]
            await call.client.send(json.dumps({"messages": messages}).encode() + b"\n")
    return {}


async def clear(call: Call) -> Json:
    me = await addressing.identity(call.home, call.caller)
    await call.home.address(Brain).ask(Clear(me.key))
    return await autolog(call)


async def note(call: Call, *, session: str, turns: list[Turn]) -> Json:
    """A hook waits for no redaction, and when the brain is far behind its turns are dropped."""
    me = await addressing.identity(call.home, call.caller)
    return {"taken": call.home.address(Brain).offer(Note(me.key, session[:200], turns))}


async def chores(home: Home, name: str, moment: str) -> Json:
    """What to add to the answer to a hook, if the hook has anything more to do."""

    def is_due(db: Db) -> bool:
        for (key,) in db.execute("SELECT key FROM identities WHERE name = ?", (name,)):
            if moment == START:
                return bool(insights.memories(db, key, home.clock()))
            return brain.state(db, key)[0] is Mode.HARNESS
        return False

    wanted = moment in (START, PROMPT, TOOL) and await home.transact(is_due)
    return {"chores_for": name} if wanted else {}


FEATURE = Feature(
    operations={f"brain.{run.__name__}": run for run in (autolog, collect, clear, note)},
    home=(Brain,),
)
