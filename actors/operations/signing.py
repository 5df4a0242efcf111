"""Signing manifests and announcements, and saying whose key a record bears."""

from gossip.actors.control import addressing
from gossip.actors.control.calls import Call
from gossip.actors.control.handlers import handles
from gossip.actors.store import trust
from gossip.actors.store.database import Db
from gossip.protocol.control.answers.signing import SignedRecord, Signer
from gossip.protocol.control.operations.signing import DescribeSigner, SignAnnouncement, SignSkill
from gossip.protocol.keys.records import Body, Record


def signer_view(db: Db, me: bytes, record: Record) -> Signer:
    """The name is the reader's own label for the key, if it has one. Any key can claim any name."""
    labels = {known.fingerprint: known.name for known in trust.labelled(db, me)}
    return {
        "from": labels.get(record.fingerprint) or record.name,
        "fingerprint": record.fingerprint,
        "trusted": trust.trusted(db, me, bytes.fromhex(record.key)),
        "mine": record.key == me.hex(),
        "issued": record.issued,
    }


@handles(DescribeSigner)
async def signer(call: Call, request: DescribeSigner) -> Signer:
    me = await addressing.identity(call.home, call.caller)
    return await call.home.transact(signer_view, me.key, request.record)


async def _sign(call: Call, body: Body) -> SignedRecord:
    me = await addressing.identity(call.home, call.caller)
    return {"record": Record.sign(me, body, call.home.clock()).write()}


@handles(SignSkill)
async def sign_skill(call: Call, request: SignSkill) -> SignedRecord:
    return await _sign(call, request.manifest)


@handles(SignAnnouncement)
async def announce(call: Call, request: SignAnnouncement) -> SignedRecord:
    return await _sign(call, request.announcement)
