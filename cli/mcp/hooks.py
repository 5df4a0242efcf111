"""The hooks round a tool call, for harnesses that can run them as calls to this server.

The tool that they call is not listed, and a harness lets its model call only those that are.
"""

import traceback
from collections.abc import Mapping

import trio

from gossip.actors.client import caller
from gossip.actors.client.blocking import Client
from gossip.cli import harnesses
from gossip.cli.harnesses import hook
from gossip.cli.harnesses.adapter import AROUND_TOOLS, TIMEOUT, Adapter
from gossip.protocol import quick_json
lazy from gossip.cli.command import Json


class Hooks:
    def __init__(self, home: str) -> None:
        self._home, self._caller = home, caller.of_shell(None, None)
        self._idle: list[Client] = []

    async def run(self, client_name: str, meta: Mapping[str, object], given: Json) -> str | None:
        """What the hook would have printed, or None if this is no call of a hook's."""
        if not (name := caller.harness_of(client_name)):
            return None
        adapter, moment = harnesses.load(name), given.get("moment")
        if not adapter.models_mark or adapter.models_mark in meta or moment not in AROUND_TOOLS:
            return None
        with trio.move_on_after(TIMEOUT - 1):  # the tool then goes ahead
            job = adapter, moment, adapter.payload_of(given, meta)
            return await trio.to_thread.run_sync(self._respond, *job, abandon_on_cancel=True)
        return ""

    def _respond(self, adapter: Adapter, moment: str, payload: Json) -> str:
        try:
            client = self._idle.pop()
        except IndexError:
            client = Client(self._home, self._caller)
        try:
            output = hook.respond(client, adapter, moment, quick_json.dumps(payload), payload)
        except Exception:  # a bug of ours must cost the agent neither its tool nor this server
            traceback.print_exc()
            return ""
        self._idle.append(client)
        return output
