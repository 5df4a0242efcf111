"""Push notifications: webhooks that are called with each event of a task."""

import ipaddress
import json
import os
from contextlib import suppress

import trio
from attrs import define, evolve, field

from gossip.actors.a2a_http import http
from gossip.actors.client.asynchronous import AsyncClient
from gossip.actors.client.dialer import WhenAbsent
from gossip.protocol import codec
from gossip.protocol.control.operations.a2a import WatchA2aTask
from gossip.protocol.errors import Absent, Lost, Refusal
from gossip.protocol.interop.rpc import Code, PushConfig, PushQuery, RpcError
from gossip.protocol.shared.document import Json
from gossip.protocol.shared.patches import dump

MAX_BY_TASK, MAX_HOOKS = 8, 512
_MAX_CONFIG = 8 << 10
_CALL_TIME = 10.0
_PAUSES = (0, 1, 5)  # before each attempt


@define
class _Hook:
    config: PushConfig
    life: trio.CancelScope = field(factory=trio.CancelScope)
    finished: bool = False


class Pusher:
    def __init__(self, client: AsyncClient, nursery: trio.Nursery, hosts: list[str], files: str):
        self._client, self._nursery, self._files = client, nursery, files
        self._hosts = {host.lower() for host in hosts} | {"localhost"}
        self._hooks: dict[tuple[str, str], _Hook] = {}  # by task and id

    def check(self, config: PushConfig) -> None:
        """No name but `localhost` counts as loopback, since a name can be pointed anywhere."""
        try:
            host = http.Url.parse(config.url).host
        except Refusal as refusal:
            raise RpcError(Code.INVALID_PARAMS, str(refusal)) from None
        if host not in self._hosts and not _is_loopback(host):
            remedy = f"restart `gossip a2a serve` with --push-to {host[:100]}"
            raise RpcError(Code.INVALID_PARAMS, f"webhooks go only to loopback; or {remedy}")
        values = b"".join(value for _, value in _headers(config))
        if len(dump(codec.plain(config))) > _MAX_CONFIG or not values.decode().isprintable():
            raise RpcError(Code.INVALID_PARAMS, "the webhook's fields are too long, or not text")
        siblings = [id for task, id in self._hooks if task == config.task_id and id != config.id]
        live = sum(not hook.finished for hook in self._hooks.values())
        if len(siblings) >= MAX_BY_TASK or live >= MAX_HOOKS:
            limits = f"{MAX_BY_TASK} for a task and {MAX_HOOKS} in all"
            raise RpcError(Code.INVALID_PARAMS, f"webhooks are limited to {limits}; delete one")

    def add(self, config: PushConfig, revision: int) -> Json:
        """Call it with each event after a revision of its task."""
        config = evolve(config, id=config.id or os.urandom(8).hex())
        self.delete(PushQuery(config.task_id, config.id))
        if len(self._hooks) >= MAX_HOOKS:
            for key in [key for key, hook in self._hooks.items() if hook.finished][:1]:
                del self._hooks[key]
        hook = self._hooks[config.task_id, config.id] = _Hook(config)
        self._nursery.start_soon(self._keep, hook, revision)
        return self.get(PushQuery(config.task_id, config.id))

    def get(self, query: PushQuery) -> Json:
        if not (hook := self._hooks.get((query.task_id, query.id))):
            raise RpcError(Code.TASK_NOT_FOUND, "the task has no such push notification config")
        found: Json = codec.plain(hook.config)
        return found

    def page(self, query: PushQuery) -> Json:
        ids = sorted(id for task, id in self._hooks if task == query.task_id)
        rest = [id for id in ids if id >= query.page_token]
        size = query.page_size or MAX_BY_TASK
        configs = [self.get(PushQuery(query.task_id, id)) for id in rest[:size]]
        return {"configs": configs, "nextPageToken": rest[size] if rest[size:] else ""}

    def delete(self, query: PushQuery) -> Json:
        if hook := self._hooks.pop((query.task_id, query.id), None):
            hook.life.cancel()
        return {}

    async def _keep(self, hook: _Hook, revision: int) -> None:
        """Outlives a restart of the supervisor, after which events may come a second time."""
        with hook.life, suppress(Refusal):
            while True:
                with suppress(Lost, Absent):
                    await self._follow(hook.config, revision)
                    break
                await trio.sleep(_PAUSES[1])
        hook.finished = True

    async def _follow(self, config: PushConfig, revision: int) -> None:
        with AsyncClient.beside(self._client, WhenAbsent.REFUSE) as client:
            watch = WatchA2aTask(id=config.task_id, revision=revision, files=self._files)
            items = await client.open(watch)
            while frame := await items.next():
                await _deliver(config, json.dumps(frame["result"]).encode())


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _headers(config: PushConfig) -> http.Headers:
    found = {"host": http.Url.parse(config.url).authority, "content-type": "application/a2a+json"}
    if config.token:
        found["x-a2a-notification-token"] = config.token
    if given := config.authentication:
        found["authorization"] = f"{given.scheme} {given.credentials}"
    return [(name.encode(), value.strip().encode()) for name, value in found.items()]


async def _deliver(config: PushConfig, body: bytes) -> None:
    """Redirects are not followed: they could lead anywhere."""
    url = http.Url.parse(config.url)
    for pause in _PAUSES:
        await trio.sleep(pause)
        with trio.move_on_after(_CALL_TIME), suppress(Refusal):
            async with http.dial(url) as stream:
                response, _ = await http.request(
                    stream, b"POST", url.target, _headers(config), body
                )
                if response.status_code < 500:
                    return
