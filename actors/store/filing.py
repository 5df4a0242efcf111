"""Filing a batch. It is one transaction, so a crash can neither lose nor repeat an entry."""

from collections.abc import Iterable, Mapping

from attrs import define, field

from gossip.actors.store import divergences, events, logs, missed, trust
from gossip.actors.store.database import Db
from gossip.actors.store.logs import Arrival, Filer
from gossip.protocol import codec
from gossip.protocol.errors import Malformed
from gossip.protocol.logs.blob import Blob
from gossip.protocol.logs.entries import MAX_ENTRY, Entry, Kind
from gossip.protocol.logs.log import Log, Position
from gossip.protocol.text import counted

MAX_BLOBS = 64  # that one entry may name


@define
class Filed:
    held: set[str] = field(factory=set)  # kinds
    names_blobs: bool = False


def file(
    db: Db,
    arrival: Arrival,
    kinds: Mapping[str, Kind],
    filers: Mapping[str, Filer],
    entries: list[Entry] | None = None,
) -> Filed:
    """`entries` saves decoding what this node has just encoded."""
    row, log = logs.append(db, arrival), arrival.header.log
    if not log.subject:
        return _file_entries(db, arrival, row, kinds, entries or map(_decode, arrival.entries))
    if arrival.entries:
        logs.set_register(db, arrival)
        try:
            if log.subject in filers:
                filers[log.subject](db, arrival)
        except Malformed:
            pass  # a bad register is its author's loss alone
    return Filed()


def _decode(encoded: bytes) -> Entry | None:
    try:
        return codec.decode(Entry, encoded) if len(encoded) <= MAX_ENTRY else None
    except Malformed:
        return None


def _file_entries(
    db: Db,
    arrival: Arrival,
    log_row: int,
    kinds: Mapping[str, Kind],
    entries: Iterable[Entry | None],
) -> Filed:
    header, log, filed = arrival.header, arrival.header.log, Filed()
    ids = log.entry_ids(header.epoch, header.after, len(arrival.entries))
    number, lost, rows = header.after.number, arrival.lost, []
    repeated: set[int] = set()  # the numbers of entries that were here already
    hearing = [reader for reader in arrival.readers if trust.hears(db, reader.key, log.author)]
    refused = bool(log.recipient and arrival.readers and not hearing)
    for id, encoded, entry in zip(ids, arrival.entries, entries, strict=True):
        number += 1
        if entry is None:
            lost += 1
        elif (kind := kinds.get(entry.kind)) and kind.direct == bool(log.recipient):
            if arrival.is_late and entry.task:  # a worker's report must not undo its later ones
                repeated.add(number)
                continue
            if entry.first or arrival.is_late:
                id = log.entry_id(*entry.first) if entry.first else id
                if seq := divergences.filed_before(db, log_row, id, entry):
                    repeated.add(number)
                    if arrival.is_ours and not arrival.is_late:
                        position = Position(header.epoch, number)
                        divergences.move(db, log_row, seq, position, header.last, entry)
                    continue
            if refused and not kind.held:  # what is held gets its refusal from whoever judges it
                trust.turn_away(db, arrival.readers[0].row, log.author)
                continue
            sealed = db.seal_hot(entry, encoded) if arrival.readers else db.cipher.seal(encoded)
            rows.append((id, kind.name, entry.task_id, number, sealed))
            if kind.held:
                filed.held.add(kind.name)
            blobs = [blob for part in entry.parts if part.url and (blob := Blob.of(part))]
            if blobs and not refused:
                filed.names_blobs = True
                _name_blobs(db, arrival, blobs[:MAX_BLOBS])
    # What was said before a member joined is history. Mail for it alone is always news.
    readers = [r.row for r in hearing if r.joined <= arrival.written]
    if log.recipient:
        readers = [reader.row for reader in arrival.readers]
    if lost and not refused:
        text = f"{counted(lost, 'earlier message')} expired or could not be read"
        events.notify(
            db, arrival.gossip, "gap", log.author, log.recipient, text, arrival.written, readers
        )
    if lost or len(rows) < header.count or len(readers) < len(arrival.readers):
        missed.add_unfiled(db, arrival, log_row, {row[3] for row in rows} | repeated, readers)
    events.add(db, arrival, log_row, rows, readers, filed.held)
    return filed


def _name_blobs(db: Db, arrival: Arrival, blobs: list[Blob]) -> None:
    log = arrival.header.log
    source = log.node, log.author, log.recipient, arrival.written
    db.executemany(
        "INSERT INTO blobs VALUES (?, ?, ?, ?, ?, ?, ?, 0)"
        " ON CONFLICT DO UPDATE SET written = max(written, excluded.written)",
        [(arrival.gossip, blob.hash, blob.size, *source) for blob in blobs],
    )


def report_fork(db: Db, gossip: int, log: Log, readers: list[int], now: float) -> None:
    """Once for each log."""
    if db.execute("UPDATE logs SET forked = 1 WHERE log_id = ? AND NOT forked", (log.id,)).rowcount:
        text = (
            "fork: this key signed two different batches for one position, so members may have "
            "been told different things. Its home was copied, or its owner is lying."
        )
        events.notify(db, gossip, "gap", log.author, log.recipient, text, now, readers)
