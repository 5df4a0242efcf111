"""Starting the actors that had work when the supervisor last stopped."""

from gossip.actors.scopes.scopes import Member, ScopedActor
from gossip.actors.store import runs
from gossip.actors.tasks.worker_feed import WorkerFeed, offer_of
lazy from gossip.actors.orchestrator.actor import Orchestrator


class ResumeWork(ScopedActor[Member, None]):
    """Starts those of a member's actors that had work when the supervisor last stopped."""

    name = "resume work"

    async def start(self) -> None:
        member = self.scope
        if await member.transact(runs.open_ids, member.row):
            member.need(Orchestrator)
        if (await member.transact(offer_of, member)).slots:
            member.need(WorkerFeed)
