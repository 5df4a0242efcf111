"""Reading and merging the `state` and `meta` documents."""

from gossip.actors.control.calls import Call
from gossip.actors.control.handlers import handles
from gossip.actors.scopes.scopes import Member, Node
from gossip.actors.shared import cards
from gossip.actors.shared.claims import Claims, MakeClaim
from gossip.actors.shared.documents import CaughtUp, Documents, Merge, Read
from gossip.protocol.control.answers.documents import Claimed, DocumentView, Merged
from gossip.protocol.control.operations.documents import (
    ClaimItem,
    GetDocument,
    MergeDocument,
    keys_of,
)
from gossip.protocol.errors import Refusal
from gossip.protocol.shared.document import CARDS, Json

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


@handles(GetDocument)
async def get(call: Call, request: GetDocument) -> DocumentView:
    return {"document": await read((await call.member()).node, request.name)}


@handles(MergeDocument)
async def merge(call: Call, request: MergeDocument) -> Merged:
    member = await call.member()
    await change(member, request.name, request.patch)
    return {"document": await read(member.node, request.name)} if request.show else {}


@handles(ClaimItem)
async def claim(call: Call, request: ClaimItem) -> Claimed:
    member = await call.member()
    await _caught_up(member.node)
    await member.node.address(Claims).ask(MakeClaim(member, tuple(keys_of(request.path))))
    return {"path": request.path, "owner": member.name}
