"""Contacts, and the invites that make them."""

from typing import TypedDict

from gossip.protocol.control.answers.parts import Named, Noted


class ContactView(Named):
    state: str
    verified: bool
    online: bool
    lookups: list[str]
    problem: str | None


class Introduced(Noted):
    me: Named


class NewContact(ContactView, Introduced):
    timed_out: bool  # for the client, as in `Waited`


class CodeState(TypedDict):
    id: str
    state: str


class CodeView(CodeState):
    expires: int | None
    permanent: bool
    lookups: list[str]


class NewCode(CodeView, Introduced):
    invite: str


class ContactList(TypedDict):
    contacts: list[ContactView]
    invites: list[CodeView]
