"""Each identity's contacts, and the codes in the invites that it has given out."""

from gossip.actors.store.database import Db


def parties(db: Db, gossip_id: bytes) -> set[bytes]:
    """The two keys of a conversation between contacts. A lobby has none."""
    rows = db.execute("SELECT identity, key FROM contacts WHERE gossip_id = ?", (gossip_id,))
    return {key for row in rows for key in row}
