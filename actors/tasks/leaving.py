"""What becomes of a member's open tasks when it leaves."""

import os

from gossip.actors.scopes.scopes import Member
from gossip.actors.store import legs, roster
from gossip.actors.store import tasks as records
from gossip.actors.store.database import Db
from gossip.actors.tasks.tasks import Act, Tasks
from gossip.protocol.a2a import Message, Part, Role
from gossip.protocol.errors import Refusal
from gossip.protocol.text import counted
from gossip.protocol.work.tasks import Task, Verb


async def end_open_tasks(member: Member, force: bool) -> None:
    """Or their other sides would wait for ever. Unless it is forced, this refuses instead."""
    tasks = await member.transact(_awaited, member)
    if tasks and not force:
        raise Refusal(
            f"{member.name} has {counted(len(tasks), 'open task')} here (see `gossip task list`); "
            "finish or cancel what is open, or add --force to end it all and leave"
        )
    for task in tasks:
        said = Message(os.urandom(8).hex(), Role.USER, [Part(f"{member.name} has left the gossip")])
        verb = Verb.FAIL if task.is_worker else Verb.CANCEL
        await member.address(Tasks).ask(Act(task.id, verb, said))


def _awaited(db: Db, member: Member) -> list[Task]:
    """Its open tasks, less those that it has ended already, and those whose peer has left."""
    present = {peer.key for peer in roster.peers(db, member.node.row)}
    tasks = records.load(db, member.row, set(legs.open_ids(db, member.row))).values()
    return [t for t in tasks if t.peer in present and t.pending not in (Verb.CANCEL, Verb.APPROVE)]
