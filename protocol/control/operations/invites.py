"""Invites to a gossip."""

lazy from collections.abc import Sequence

from gossip.protocol.control.operation import Operation
lazy from gossip.protocol.control.answers.invites import InviteList, NewInvite, RevokedInvite
lazy from gossip.protocol.control.answers.joining import Membership


class MintInvite(Operation["NewInvite"], op="invite.mint"):
    """With `uses` of 0, they are not counted. Lookups open the gossip to other machines."""

    ttl: float
    uses: int = 1
    lookups: Sequence[str] = ()
    relays: Sequence[str] = ()
    folder: str = ""  # whose own gossip the lookups are for, unless the caller names another
    trust: bool = False  # the machine that comes in on it


class CloseGossip(Operation["Membership"], op="invite.close", repeatable=True):
    """Take away the lookups that invites have added."""


class ListInvites(Operation["InviteList"], op="invite.list", repeatable=True):
    """The caller's invites that have not expired."""


class RevokeInvite(Operation["RevokedInvite"], op="invite.revoke"):
    """`id` may also be the invite itself."""

    id: str
