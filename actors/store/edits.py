"""Each checkout's ledger of uncommitted edits."""

from gossip.actors.store.database import Db
from gossip.protocol.edits.ledger import Ledger


def load(db: Db) -> dict[str, Ledger]:
    """The least recently changed first."""
    rows = db.execute("SELECT checkout, sealed FROM edits ORDER BY rowid")
    return {checkout: db.open(Ledger, sealed) for checkout, sealed in rows}


def save(db: Db, checkout: str, ledger: Ledger | None) -> None:
    db.execute("DELETE FROM edits WHERE checkout = ?", (checkout,))
    if ledger and (ledger.edits or ledger.losses):
        db.execute("INSERT INTO edits VALUES (?, ?)", (checkout, db.seal(ledger)))
