"""The shared insights actor: keeps the register of the insights that a member shares.

A register, unlike a log, outlasts the retention window, and so an insight's 30 days.
"""

from attrs import frozen

from gossip.actors.logs.topic import SetRegister, Topic
from gossip.actors.runtime.mailbox import Request
from gossip.actors.scopes.scopes import Member, ScopedActor
from gossip.actors.store import insights
from gossip.actors.store.insights import MAX_SHARED, SUBJECT
from gossip.protocol.errors import Refusal
from gossip.protocol.keys.records import Record
from gossip.protocol.logs.log import MAX_PAYLOAD


@frozen(eq=False)
class ChangeShared(Request[None]):
    add: tuple[Record, ...] = ()
    remove: str = ""  # an id


class SharedInsights(ScopedActor[Member, ChangeShared]):
    name = "shared insights"

    async def handle(self, request: ChangeShared) -> None:
        member = self.scope
        old = await member.transact(
            insights.shared, member.node.row, member.key, member.home.clock()
        )
        new = {record.id: record for record in (*old, *request.add) if record.id != request.remove}
        texts = [record.write() for record in new.values()]
        if len(texts) > MAX_SHARED or len("".join(texts).encode()) > MAX_PAYLOAD - 1024:
            raise Refusal(
                f"you can share {MAX_SHARED} insights in a gossip, of {MAX_PAYLOAD >> 10} KiB in "
                "all; withdraw one with `gossip insight forget ID`"
            )
        if list(new.values()) != old:
            await member.node.address(Topic).ask(SetRegister(member, SUBJECT, texts))
        request.reply.give(None)
