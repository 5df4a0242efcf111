"""Invites to a gossip."""

from typing import TypedDict


class NewInvite(TypedDict):
    invite: str
    id: str
    expires: int
    uses: int | None


class InviteView(TypedDict):
    id: str
    expires: int
    uses: int
    used: int
    revoked: bool


class InviteList(TypedDict):
    invites: list[InviteView]


class RevokedInvite(TypedDict):
    revoked: str
