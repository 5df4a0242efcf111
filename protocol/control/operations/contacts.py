"""Contacts, their invites, and blocking."""

from gossip.protocol.control.operation import Operation
from gossip.protocol.control.operations.joining import Lookups
lazy from gossip.protocol.control.answers.contacts import (
    CodeState,
    ContactList,
    ContactView,
    NewCode,
    NewContact,
)
lazy from gossip.protocol.control.answers.parts import Named


class AddContact(Operation["NewContact"], op="contact.add"):
    """Pin a fingerprint. The two are contacts once the other has added the caller's as well."""

    peer: str
    ways: Lookups
    name: str | None = None
    wait: float | None = None


class InviteContact(Operation["NewCode"], op="contact.invite"):
    """Make an invite that turns whoever accepts it into a contact."""

    ways: Lookups
    ttl: float = 7 * 86400
    permanent: bool = False


class AcceptContact(Operation["NewContact"], op="contact.accept"):
    """If the host is away, the supervisor finishes this when it is back."""

    invite: str
    name: str | None = None
    wait: float = 15


class RevokeCode(Operation["CodeState"], op="contact.revoke"):
    """`id` is an invite's id, or the invite itself."""

    id: str


class ListContacts(Operation["ContactList"], op="contact.list", repeatable=True):
    """The caller's contacts and invites."""


class VerifyContact(Operation["ContactView"], op="contact.verify"):
    """Compare the pin with a fingerprint that came another way. A mismatch blocks the key."""

    peer: str
    fingerprint: str


class BlockKey(Operation["Named"], op="contact.block"):
    """Any key can be blocked, in every gossip at once. Its trust and its grants end."""

    peer: str


class UnblockKey(Operation["Named"], op="contact.unblock"):
    """Hear from a key again."""

    peer: str


class RemoveContact(Operation["Named"], op="contact.remove"):
    """Its trust and its grants end too, or they would pass unseen to a key with no name."""

    peer: str
