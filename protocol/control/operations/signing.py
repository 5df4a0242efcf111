"""Signing records, and saying whose key one bears."""

from gossip.protocol.control.operation import Operation
lazy from gossip.protocol.control.answers.signing import SignedRecord, Signer
lazy from gossip.protocol.keys.records import Announcement, Manifest, Record


class DescribeSigner(Operation["Signer"], op="record.signer", repeatable=True):
    """Whose key a record bears, as the caller knows it."""

    record: Record


class SignSkill(Operation["SignedRecord"], op="skill.sign", repeatable=True):
    """Sign a skill's manifest."""

    manifest: Manifest


class SignAnnouncement(Operation["SignedRecord"], op="registry.announce", repeatable=True):
    """Sign an announcement for a registry."""

    announcement: Announcement
