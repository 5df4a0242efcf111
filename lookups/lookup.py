"""What every lookup is: an actor in each node whose terms name it, that can say what it tried."""

import trio
from attrs import frozen

from gossip.actors.network.quic.core import Core, Unreachable
from gossip.actors.network.quic.udp import UNREACHABLE_ADVICE
from gossip.actors.runtime.mailbox import Request
from gossip.actors.scopes.scopes import Node, ScopedActor
from gossip.protocol.control.answers.lookups import LookupReport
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


class Lookup[M](ScopedActor[Node, M]):
    """Its `name` is the one in `Terms.lookups`. It announces `Found` in its node."""

    @classmethod
    def wanted(cls, scope: Node) -> bool:
        return cls.name in scope.hash.terms.lookups


async def reports(node: Node) -> list[LookupReport]:
    found: dict[str, Report] = {}
    for actor, mailbox in list(node.actors.items()):
        if issubclass(actor, Lookup):
            try:
                with trio.fail_after(_PATIENCE):
                    found[actor.name] = await mailbox.ask(Explain())
            except Refusal, trio.TooSlowError:
                advice = "see supervisor.log in GOSSIP_HOME"
                found[actor.name] = Report("is not answering", advice, working=False)
    if host := await node.home.address(Core).ask(Unreachable(node.realm)):
        found["udp"] = Report(f"the system refuses to send to {host}", UNREACHABLE_ADVICE, False)
    return [
        {"lookup": name, "tried": each.tried, "advice": each.advice, "working": each.working}
        for name, each in found.items()
    ]
