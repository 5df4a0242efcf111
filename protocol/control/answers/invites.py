"""Invites to a gossip."""

from typing import NotRequired, TypedDict

from gossip.protocol.control.answers.parts import Noted


class NewInvite(Noted):
    gossip: str
    machine: str  # the fingerprint of this one
    password: bool
    command: NotRequired[str]  # the line to paste, which the command adds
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
