"""Harnesses that have no hooks, and load a script of ours that runs them."""

lazy from copy import replace

from gossip.cli.harnesses.adapter import Adapter, Event
from gossip.protocol.control.hooks import WAITER
lazy from gossip.cli.command import Json
lazy from gossip.protocol.control.operations.wakes import Prompt


class Scripted(Adapter):
    wakes = True

    def read(self, moment: str, payload: Json) -> Event | None:
        if event := super().read(moment, payload):
            event.wake = WAITER if payload.get("attended") else ""
            event.replaces = bool(payload.get("replaces"))
        return event

    def prompt(self, event: Event, payload: Json) -> Prompt | None:
        prompt = super().prompt(event, payload) if payload.get("attended") else None
        return prompt and replace(prompt, command="", is_watched=True)  # the script says when

    def reply(self, moment: str, notice: str) -> Json | None:
        return {"notice": notice} if notice else None
