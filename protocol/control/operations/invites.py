"""Invites to a gossip."""

from gossip.protocol.control.operation import Operation
lazy from gossip.protocol.control.answers.invites import InviteList, NewInvite, RevokedInvite


class MintInvite(Operation["NewInvite"], op="invite.mint"):
    """With `uses` of 0, they are not counted."""

    ttl: float
    uses: int = 1


class ListInvites(Operation["InviteList"], op="invite.list", repeatable=True):
    """The caller's invites that have not expired."""


class RevokeInvite(Operation["RevokedInvite"], op="invite.revoke"):
    """`id` may also be the invite itself."""

    id: str
