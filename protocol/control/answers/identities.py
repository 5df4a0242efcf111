"""This home's identities."""

from typing import TypedDict

from gossip.protocol.control.answers.parts import Named, Noted


class IdentityView(Named, Noted):
    projects: list[str]
    gossips: list[str]
    contacts: int


class IdentityList(TypedDict):
    identities: list[IdentityView]


class ExportedIdentity(IdentityView):
    secret: str


class ProjectIdentity(TypedDict):
    name: str | None
    project: str
