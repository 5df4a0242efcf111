-- What this depot keeps for others. It can read none of it.
CREATE TABLE envelopes (
    serial INTEGER PRIMARY KEY AUTOINCREMENT,
    shelf BLOB NOT NULL,
    box BLOB NOT NULL,
    sender BLOB NOT NULL,
    origin BLOB NOT NULL,
    slot BLOB NOT NULL,
    lock BLOB NOT NULL,
    received REAL NOT NULL,
    expires REAL NOT NULL,
    size INTEGER NOT NULL,
    body BLOB NOT NULL,
    UNIQUE (shelf, sender, slot)
);
CREATE INDEX envelopes_by_box ON envelopes (shelf, box);
CREATE INDEX envelopes_by_lock ON envelopes (lock);
CREATE INDEX envelopes_by_expiry ON envelopes (expires);

-- The bytes held against each quota.
CREATE TABLE depot_accounts (account BLOB PRIMARY KEY, size INTEGER NOT NULL) WITHOUT ROWID;

-- The runs of our own logs that depots keep: what follows one position, up to another.
CREATE TABLE deposits (
    log INTEGER NOT NULL,
    depot BLOB NOT NULL,
    epoch INTEGER NOT NULL,
    number INTEGER NOT NULL,
    after_epoch INTEGER NOT NULL,
    after_number INTEGER NOT NULL,
    relay TEXT NOT NULL, -- its URL; empty if the depot is a member's node
    expires REAL NOT NULL,
    PRIMARY KEY (log, depot, epoch, number)
) WITHOUT ROWID;
CREATE INDEX deposits_by_expiry ON deposits (expires);

-- How far we have taken in each public box, whose envelopes stay for the other members.
CREATE TABLE collected (
    gossip INTEGER NOT NULL,
    depot BLOB NOT NULL,
    box BLOB NOT NULL,
    serial INTEGER NOT NULL,
    PRIMARY KEY (gossip, depot, box)
) WITHOUT ROWID;
