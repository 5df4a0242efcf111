"""The person's own shell, reading a gossip that it has not joined."""

from collections.abc import Sequence

from attrs import frozen

from gossip.actors.control import addressing
from gossip.actors.control.calls import Call
from gossip.actors.scopes.scopes import Member, Node
from gossip.actors.sessions.sessions import Holders, Sessions
from gossip.actors.store import identities
from gossip.protocol.errors import Ambiguous, NotJoined


@frozen(eq=False)
class Onlooker:
    """It has no key and no inbox, so it sees what was said to everyone, and marks nothing read."""

    node: Node
    key: bytes = b""
    row: int = -1


type Viewer = Member | Onlooker


async def viewers(call: Call) -> Sequence[Viewer]:
    """The caller in each of its gossips. Failing that, an onlooker in each of its repository's."""
    try:
        return await call.members()
    except NotJoined:
        if call.caller.name or call.caller.origin or not (nodes := await _nodes(call)):
            raise
        return [Onlooker(node) for node in nodes]


async def viewer(call: Call) -> Viewer:
    found = await viewers(call)
    if isinstance(found[0], Member):
        return await call.member()
    if len(found) > 1:
        names = ", ".join(each.node.name for each in found)
        raise Ambiguous(f"the agents here are in several gossips: choose with --in: {names}")
    return found[0]


async def _nodes(call: Call) -> list[Node]:
    """Those that `--in` names; or the repository's own, and those of the agents that run in it."""
    home, caller = call.home, call.caller
    nodes = [n for n in home.nodes.values() if not (n.hash.terms.lobby or n.hash.terms.pair)]
    if caller.gossip:
        return [node for node in nodes if addressing.is_meant(node, caller.gossip)]
    seed = await home.transact(identities.project_seed, caller.project or caller.folder)
    here = {
        name
        for name, session in (await home.address(Sessions).ask(Holders())).items()
        if session.folder == caller.project or f"{caller.folder}/".startswith(f"{session.folder}/")
    }
    return [
        node
        for node in nodes
        if node.hash.seed == seed or any(member.name in here for member in node.members.values())
    ]
