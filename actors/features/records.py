"""Signing manifests and announcements, and saying whose key a record bears."""

from gossip.actors import addressing
from gossip.actors.calls import Call, Json
from gossip.actors.scopes import Feature
from gossip.actors.store import trust
from gossip.actors.store.database import Db
from gossip.protocol.records import Announcement, Body, Manifest, Record


def signer_view(db: Db, me: bytes, record: Record) -> Json:
    """The name is the reader's own label for the key, if it has one. Any key can claim any name."""
    labels = {known.fingerprint: known.name for known in trust.labelled(db, me)}
    return {
        "from": labels.get(record.fingerprint) or record.name,
        "fingerprint": record.fingerprint,
        "trusted": trust.trusted(db, me, bytes.fromhex(record.key)),
        "issued": record.issued,
    }


async def signer(call: Call, *, record: Record) -> Json:
    me = await addressing.identity(call.home, call.caller)
    return await call.home.transact(signer_view, me.key, record)


async def _sign(call: Call, body: Body) -> Json:
    me = await addressing.identity(call.home, call.caller)
    return {"record": Record.sign(me, body, call.home.clock()).write()}


async def sign_skill(call: Call, *, manifest: Manifest) -> Json:
    return await _sign(call, manifest)


async def announce(call: Call, *, announcement: Announcement) -> Json:
    return await _sign(call, announcement)


FEATURE = Feature(
    operations={"record.signer": signer, "skill.sign": sign_skill, "registry.announce": announce}
)
