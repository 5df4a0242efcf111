"""Showing a value to some members, and to no others."""

from collections.abc import Collection
from contextlib import suppress

from gossip.actors.logs.topic import SetRegister, Topic
from gossip.actors.scopes.scopes import Member
from gossip.actors.store import addressed
from gossip.protocol import codec
from gossip.protocol.errors import Refusal


async def show_to(member: Member, subject: str, value: object, audience: Collection[bytes]) -> None:
    """It is taken back from whoever had it and is no longer in the audience."""
    sent = await member.transact(addressed.sent, member.node.row, subject, member.key)
    for key in {*sent, *audience}:
        wanted = value if key in audience else None
        if sent.get(key) != codec.encode(wanted):
            with suppress(Refusal):  # it has left
                await member.node.address(Topic).ask(SetRegister(member, subject, wanted, key))
