"""Reading and merging the `state` and `meta` documents."""

from typing import Any, Literal

from gossip.actors import cards
from gossip.actors.calls import Call, Json
from gossip.actors.documents import CaughtUp, Documents, Merge, Read
from gossip.actors.scopes import Feature, Member, Node
from gossip.protocol.document import CARDS
from gossip.protocol.errors import Refusal

_CATCH_UP = 10.0  # how long a node that has just linked waits for the documents


async def _caught_up(node: Node) -> None:
    await node.bell.until(lambda: node.address(Documents).ask(CaughtUp()), _CATCH_UP)


async def read(node: Node, name: str) -> Json:
    await _caught_up(node)
    found = await node.address(Documents).ask(Read(name))
    return found | {CARDS: await node.transact(cards.cards, node)} if name == "meta" else found


async def change(member: Member, name: str, patch: object) -> None:
    if not isinstance(patch, dict):
        raise Refusal('a merge is a JSON object, such as {"key": "value"}; null deletes a key')
    claims = None
    if name == "meta" and CARDS in patch:
        patch = dict(patch)
        claims = await cards.amended(member, _own_card(member, patch.pop(CARDS)))
    await _caught_up(member.node)  # or this merge could count as older than what came before it
    await member.node.address(Documents).ask(Merge(member, name, patch))
    if claims is not None:
        await cards.publish(member, claims)


def _own_card(member: Member, patch: object) -> object:
    if isinstance(patch, dict) and len(patch) == 1:
        [(label, card)] = patch.items()
        if label in ("me", member.identity.fingerprint):
            return card
    raise Refusal('only its own key can write a card; yours is {"cards": {"me": {…}}}')


async def get(call: Call, *, name: Literal["state", "meta"]) -> Json:
    return {"document": await read((await call.member()).node, name)}


async def merge(
    call: Call, *, name: Literal["state", "meta"], patch: Any, show: bool = False
) -> Json:
    """The whole document is in the answer only if `show` asks, since it may be large."""
    member = await call.member()
    await change(member, name, patch)
    return {"document": await read(member.node, name)} if show else {}


FEATURE = Feature(operations={"document.get": get, "document.merge": merge}, node=(Documents,))
