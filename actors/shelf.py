"""The shelf actor: keeps the register of the insights that a member shares.

A register, unlike a log, outlasts the retention window, and so an insight's 30 days.
"""

from attrs import frozen

from gossip.actors.runtime.mailbox import Request
from gossip.actors.scopes import Member, Resident
from gossip.actors.store import insights
from gossip.actors.store.insights import MAX_SHARED, SUBJECT
from gossip.actors.topic import SetRegister, Topic
from gossip.protocol.errors import Refusal
from gossip.protocol.log import MAX_PAYLOAD
from gossip.protocol.records import Record


@frozen(eq=False)
class Shelve(Request[None]):
    add: tuple[Record, ...] = ()
    remove: str = ""  # an id


class Shelf(Resident[Member, Shelve]):
    name = "shelf"

    async def handle(self, request: Shelve) -> None:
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
