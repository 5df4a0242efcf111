"""Seeing a gossip's relays, moving it to others, and trying them for `gossip doctor`."""

from itertools import takewhile

import trio
from attrs import asdict

from gossip.actors.calls import Call, Json
from gossip.actors.scopes import Node
from gossip.actors.topic import SetRegister, Topic
from gossip.lookups.relay.lookup import CONNECTING, Relays, RelaySettings, States, relays_of
from gossip.lookups.relay.moves import RELAYS, moves
from gossip.protocol.errors import Refusal
from gossip.protocol.relay_urls import check_relays
lazy from gossip.lookups.relay.line import probe

_PATIENCE = 4.0
_MAX_PROPOSED = 8


async def listing(call: Call) -> Json:
    return await _view((await call.member()).node)


async def move(call: Call, *, urls: list[str]) -> Json:
    member, checked = await call.member(), check_relays(urls)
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


async def check(call: Call) -> Json:
    """Join an empty room at each relay that this home has configured or uses."""
    urls = list(check_relays(call.home.config.of(RelaySettings).relays))
    for node in filter(Relays.wanted, list(call.home.nodes.values())):
        urls += await relays_of(node, former=False)
    checks = {url: {"name": f"relay {url}"} for url in urls}
    async with trio.open_nursery() as nursery:
        for url, found in checks.items():
            nursery.start_soon(_check, url, found)
    return {"checks": list(checks.values())}


async def _check(url: str, found: Json) -> None:
    trouble = await probe(url, _PATIENCE)
    fix = "start it with `gossip relay serve`, or check the URL and HTTPS_PROXY" if trouble else ""
    found |= {"ok": not trouble, "detail": trouble or "answers", "fix": fix}


async def _view(node: Node) -> Json:
    states = await node.address(Relays).ask(States()) if Relays.wanted(node) else []
    can_move = Relays.wanted(node) and not node.hash.terms.is_open
    known = await node.transact(moves, node.row) if can_move else []
    proposed = [
        {"from": move.name, "fingerprint": move.fingerprint, "urls": move.urls}
        for move in takewhile(lambda move: not move.is_trusted, known)
        if not set(move.urls) <= {state.url for state in states}
    ]
    relays = [asdict(state) for state in states]
    return {"gossip": node.name, "relays": relays, "proposed": proposed[:_MAX_PROPOSED]}
