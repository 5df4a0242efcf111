"""Seeing a gossip's relays, moving it to others, and trying them for `gossip doctor`."""

from itertools import takewhile

import trio

from gossip.actors.control.calls import Call
from gossip.actors.control.handlers import handles
from gossip.actors.logs.topic import SetRegister, Topic
from gossip.actors.scopes.scopes import Node
from gossip.lookups.relay.lookup import Relays, RelaySettings, States, relays_of
from gossip.lookups.relay.messages import CONNECTING
from gossip.lookups.relay.moves import RELAYS, moves
from gossip.protocol.control.answers.lookups import (
    CheckView,
    ProposedMove,
    RelayChecks,
    RelayList,
    RelayView,
)
from gossip.protocol.control.operations.lookups import CheckRelays, ListRelays, MoveRelays
from gossip.protocol.errors import Refusal
from gossip.protocol.mesh.relay_urls import check_relays
lazy from gossip.lookups.relay.connection import probe

_PATIENCE = 4.0
_MAX_PROPOSED = 8


@handles(ListRelays)
async def listing(call: Call, _: ListRelays) -> RelayList:
    return await _view((await call.member()).node)


@handles(MoveRelays)
async def move(call: Call, request: MoveRelays) -> RelayList:
    member, checked = await call.member(), check_relays(request.urls)
    node = member.node
    if not Relays.wanted(node):
        raise Refusal(f"{node.name} was created with no relay; create a gossip with --relay=URL")
    if node.hash.terms.is_open:
        raise Refusal(
            f"strangers may be in {node.name}, so no member can move it; "
            'each can add relays = ["URL"] to config.toml'
        )
    await node.address(Topic).ask(SetRegister(member, RELAYS, checked))

    async def tried() -> bool:
        return all(state.detail != CONNECTING for state in await node.address(Relays).ask(States()))

    await node.bell.until(tried, _PATIENCE)
    return await _view(node)


@handles(CheckRelays)
async def check(call: Call, _: CheckRelays) -> RelayChecks:
    urls = list(check_relays(call.home.config.of(RelaySettings).relays))
    for node in filter(Relays.wanted, list(call.home.nodes.values())):
        urls += await relays_of(node, former=False)
    troubles = dict.fromkeys(urls, "")

    async def try_one(url: str) -> None:
        troubles[url] = await probe(url, _PATIENCE)

    async with trio.open_nursery() as nursery:
        for url in troubles:
            nursery.start_soon(try_one, url)
    return {"checks": [_check(url, trouble) for url, trouble in troubles.items()]}


def _check(url: str, trouble: str) -> CheckView:
    fix = "start it with `gossip relay serve`, or check the URL and HTTPS_PROXY" if trouble else ""
    return {"name": f"relay {url}", "ok": not trouble, "detail": trouble or "answers", "fix": fix}


async def _view(node: Node) -> RelayList:
    states = await node.address(Relays).ask(States()) if Relays.wanted(node) else []
    can_move = Relays.wanted(node) and not node.hash.terms.is_open
    known = await node.transact(moves, node.row) if can_move else []
    proposed: list[ProposedMove] = [
        {"from": move.name, "fingerprint": move.fingerprint, "urls": [*move.urls]}
        for move in takewhile(lambda move: not move.is_trusted, known)
        if not set(move.urls) <= {state.url for state in states}
    ]
    relays: list[RelayView] = [
        {"url": s.url, "connected": s.connected, "nodes": s.nodes, "detail": s.detail}
        for s in states
    ]
    return {"gossip": node.name, "relays": relays, "proposed": proposed[:_MAX_PROPOSED]}
