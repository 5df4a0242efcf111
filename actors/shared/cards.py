"""Members' Agent Cards. Each is a register, so only its own key can write it."""

from gossip.actors.logs.topic import SetRegister, Topic
from gossip.actors.scopes.scopes import Member, Node
from gossip.actors.store import logs, roster
from gossip.actors.store.database import Db
from gossip.actors.store.roster import Peer
from gossip.protocol.errors import Refusal
from gossip.protocol.interop import card
from gossip.protocol.shared.document import Json, merged
from gossip.protocol.shared.patches import check_value


def card_of(db: Db, node: Node, peer: Peer) -> Json:
    claims = card.claims_in(logs.register(db, node.row, card.CARD, peer.key))
    return card.card(peer.name, f"gossip:{peer.fingerprint}", claims)


def cards(db: Db, node: Node) -> Json:
    """By fingerprint. A card lapses when its member leaves the roster."""
    peers = sorted(roster.peers(db, node.row), key=lambda peer: peer.fingerprint)
    return {peer.fingerprint: card_of(db, node, peer) for peer in peers}


async def amended(member: Member, patch: object) -> Json:
    """What a member would claim after a merge into its card. `None` takes back all of it."""
    if not isinstance(patch, dict | None):
        raise Refusal("a card is a JSON object")
    if fixed := (patch or {}).keys() - card.FIELDS:
        raise Refusal(
            f"a card's {min(fixed)[:40]!r} cannot be set; these can: {', '.join(card.FIELDS)}"
        )
    check_value(patch)
    current = await member.transact(logs.register, member.node.row, card.CARD, member.key)
    return card.checked(merged(card.claims_in(current), patch) or {})


async def publish(member: Member, claims: Json) -> None:
    await member.node.address(Topic).ask(SetRegister(member, card.CARD, claims))
