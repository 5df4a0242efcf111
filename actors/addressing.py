"""From the names that a client gives to the local members and the peers that they mean."""

from gossip.actors.callers import Caller, identity_name
from gossip.actors.scopes import Home, Member, Node
from gossip.actors.store import roster
from gossip.actors.store.roster import Peer
from gossip.protocol import pasted
from gossip.protocol.errors import Refusal

_MIN_PREFIX = 4


def is_meant(node: Node, label: str) -> bool:
    """Whether `--in LABEL` means this gossip."""
    prefix = pasted.unwrap(label)
    return label == node.name or (len(prefix) >= _MIN_PREFIX and str(node.hash).startswith(prefix))


async def members(home: Home, caller: Caller) -> list[Member]:
    """The caller's identity in each gossip that it is in, or in the one that it named."""
    name = await identity_name(home, caller)
    mine = [m for node in home.nodes.values() for m in node.members.values() if m.name == name]
    if not mine:
        local = sorted({m.name for node in home.nodes.values() for m in node.members.values()})
        hint = f", or pass --as with one of: {', '.join(local[:12])}" if local else ""
        raise Refusal(f"{name} is in no gossip: run `gossip create` or `gossip join`{hint}")
    meant = [member for member in mine if not caller.gossip or is_meant(member.node, caller.gossip)]
    if not meant:
        raise Refusal(f"{name} is in no gossip {caller.gossip[:64]!r}; it is in {_listed(mine)}")
    return meant


async def member(home: Home, caller: Caller) -> Member:
    """The one gossip that the caller acts in."""
    found = await members(home, caller)
    if len(found) > 1:
        raise Refusal(f"{found[0].name} is in several gossips: choose with --in: {_listed(found)}")
    return found[0]


async def addressee(home: Home, caller: Caller, label: str) -> tuple[Member, Peer]:
    """The peer that a name or fingerprint means, and the member that can reach it."""
    sender = await member(home, caller)
    return sender, await sender.transact(roster.resolve, sender.node.row, label)


def _listed(found: list[Member]) -> str:
    return ", ".join(f"{member.node.name} ({str(member.node.hash)[:8]})" for member in found)
