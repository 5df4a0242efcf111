"""What an operation says before its answer, as the chunks of a download."""

import json

from gossip.actors.calls import Call


async def give(call: Call, **fields: object) -> None:
    await call.client.send(json.dumps(fields, ensure_ascii=False).encode(errors="replace"))
