"""This home's identities."""

from gossip.protocol.control.operation import Operation
lazy from gossip.protocol.control.answers.identities import (
    ExportedIdentity,
    IdentityList,
    IdentityView,
    ProjectIdentity,
)


class ListIdentities(Operation["IdentityList"], op="id.list", repeatable=True):
    """Every identity of this home."""


class ShowIdentity(Operation["IdentityView"], op="id.show"):
    """The caller's own is made if it is new, so that there is a fingerprint to hand out."""

    name: str | None = None


class CreateIdentity(Operation["IdentityView"], op="id.create"):
    """Make an identity, and maybe give it to a project."""

    name: str
    project: str | None = None


class UseIdentity(Operation["ProjectIdentity"], op="id.use"):
    """Make an identity a project's own, or with no name leave the project without one."""

    name: str | None
    project: str


class ExportIdentity(Operation["ExportedIdentity"], op="id.export", repeatable=True):
    """An identity's private key, contacts and trust."""

    name: str | None = None


class ImportIdentity(Operation["IdentityView"], op="id.import"):
    """What this home already knows of a contact or a key is kept."""

    secret: str
    name: str | None = None
    project: str | None = None


class DeleteIdentity(Operation["IdentityView"], op="id.delete"):
    """It leaves its gossips, and its key is erased."""

    name: str
    force: bool = False  # even if mail or work would be lost
