"""What every lookup is: an actor in each node whose terms name it, that can say what it tried."""

import trio
from attrs import asdict, frozen

from gossip.actors.calls import Call, Json
from gossip.actors.runtime.mailbox import Request
from gossip.actors.scopes import Feature, Node, Resident
from gossip.protocol.errors import Refusal

_PATIENCE = 2.0


@frozen
class Report:
    tried: str  # what it has done and seen so far
    advice: str = ""  # what to do if nobody is found
    working: bool = True  # False if it cannot find anybody as things are


@frozen(eq=False)
class Explain(Request[Report]):
    """Every lookup answers this."""


class Lookup[M](Resident[Node, M]):
    """Its `name` is the one in `Terms.lookups`. It announces `Found` in its node."""

    @classmethod
    def wanted(cls, scope: Node) -> bool:
        return cls.name in scope.hash.terms.lookups


async def reports(node: Node) -> list[Json]:
    found = []
    for resident, mailbox in list(node.residents.items()):
        if issubclass(resident, Lookup):
            try:
                with trio.fail_after(_PATIENCE):
                    report = await mailbox.ask(Explain())
            except Refusal, trio.TooSlowError:
                report = Report("is not answering", "see supervisor.log in GOSSIP_HOME", False)
            found.append({"lookup": resident.name, **asdict(report)})
    return found


async def lookups(call: Call, *, hash: str = "") -> Json:
    """What each lookup has tried, for the gossip with this hash or else for every one."""
    nodes = [node for node in call.home.nodes.values() if hash in ("", str(node.hash))]
    return {"gossips": [{"name": node.name, "lookups": await reports(node)} for node in nodes]}


FEATURE = Feature(operations={"lookups": lookups})
