"""Reaching a supervisor from Trio. Nothing here starts one."""

import json
from collections.abc import Callable
from typing import Any

import trio

from gossip.cli.client import Absent, Client, Lost
from gossip.protocol.errors import Refusal

type Json = dict[str, Any]

_RETRY = 0.25
_ABSENT = "no supervisor is running: any command, such as `gossip status`, starts one"


async def in_thread[R](home: str, caller: Json, job: Callable[[Client], R]) -> R:
    """Run blocking calls on a connection of their own, which a cancel ends."""
    client = Client(home, caller, start=False)

    def run() -> R:
        with client:
            return job(client)

    try:
        return await trio.to_thread.run_sync(run, abandon_on_cancel=True)
    finally:
        client.interrupt()


async def call(home: str, caller: Json, op: str, /, **args: object) -> Any:
    return await in_thread(home, caller, lambda client: client.call(op, **args))


async def follow(home: str, caller: Json, gossip: str, hear: Callable[[Json], None]) -> None:
    """Pass on each change to a gossip, for ever. While there can be none, `trouble` says why."""

    is_over = False  # the thread outlives a cancel, and must not be heard after it

    def pass_on(news: Json) -> bool:
        if not is_over:
            hear(news | {"trouble": ""})
        return not is_over

    def stream(client: Client) -> None:
        for chunk in client.download("watch", gossip=gossip):
            if not trio.from_thread.run_sync(pass_on, json.loads(chunk)):
                return

    try:
        while True:
            try:
                await in_thread(home, caller, stream)
            except Absent, Lost:
                hear({"trouble": _ABSENT})
            except Refusal as refusal:
                hear({"trouble": str(refusal)})
            await trio.sleep(_RETRY)
    finally:
        is_over = True
