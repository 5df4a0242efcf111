-- Columns named `sealed` are encrypted under the home's local key. Times are this machine's, in
-- seconds. Row ids are never reused, so one held in memory cannot come to mean another row.

CREATE TABLE identities (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    key BLOB NOT NULL UNIQUE,
    sealed BLOB NOT NULL
);

CREATE TABLE gossips (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    gossip_id BLOB NOT NULL UNIQUE,
    running INTEGER NOT NULL,
    sealed BLOB NOT NULL
);

CREATE TABLE members (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    gossip INTEGER NOT NULL,
    identity INTEGER NOT NULL,
    joined REAL NOT NULL,
    present INTEGER NOT NULL,
    UNIQUE (gossip, identity)
);

CREATE TABLE sealing_keys (
    member INTEGER NOT NULL,
    created REAL NOT NULL,
    sealed BLOB NOT NULL
);

-- Where neighbours were last reached.
CREATE TABLE addresses (
    gossip INTEGER NOT NULL,
    node BLOB NOT NULL,
    host TEXT NOT NULL,
    port INTEGER NOT NULL,
    seen REAL NOT NULL,
    PRIMARY KEY (gossip, node)
) WITHOUT ROWID;

-- How far we have each log. This outlives the log's batches.
CREATE TABLE logs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    log_id BLOB NOT NULL UNIQUE,
    gossip INTEGER NOT NULL,
    author BLOB NOT NULL,
    node BLOB NOT NULL,
    recipient BLOB NOT NULL,
    subject TEXT NOT NULL,
    epoch INTEGER NOT NULL,
    number INTEGER NOT NULL,
    mark BLOB NOT NULL,  -- of the batch at the head
    size INTEGER NOT NULL,  -- what its batches count for in a quota
    owed INTEGER NOT NULL,  -- ours, for a member on another node; a register until that node has it
    forked INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX logs_by_author ON logs (gossip, author);

-- Batches as they travel, by their last position.
CREATE TABLE batches (
    log INTEGER NOT NULL,
    epoch INTEGER NOT NULL,
    number INTEGER NOT NULL,
    written REAL NOT NULL,
    signed BLOB NOT NULL,
    signature BLOB NOT NULL,
    cost INTEGER NOT NULL,
    first_event INTEGER NOT NULL,  -- its events lie within these, so they need no index by log
    last_event INTEGER NOT NULL,
    payload BLOB NOT NULL,
    UNIQUE (log, epoch, number)
);

-- The value of each register that we can read.
CREATE TABLE registers (
    gossip INTEGER NOT NULL,
    subject TEXT NOT NULL,
    author BLOB NOT NULL,
    recipient BLOB NOT NULL,
    written REAL NOT NULL,
    sealed BLOB NOT NULL,
    UNIQUE (gossip, subject, author, recipient)
);

CREATE TABLE roster (
    gossip INTEGER NOT NULL,
    key BLOB NOT NULL,
    name TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    node BLOB NOT NULL,
    sealing_key BLOB NOT NULL,
    present INTEGER NOT NULL,
    joined REAL NOT NULL,
    epoch INTEGER NOT NULL,
    PRIMARY KEY (gossip, key)
) WITHOUT ROWID;

-- One row for each entry that a local member may see. Local notices have no log.
CREATE TABLE events (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL,
    gossip INTEGER NOT NULL,
    kind TEXT NOT NULL,
    author BLOB NOT NULL,
    recipient BLOB NOT NULL,
    task TEXT NOT NULL,
    written REAL NOT NULL,
    log INTEGER,
    epoch INTEGER,
    number INTEGER,
    sealed BLOB NOT NULL
);
CREATE INDEX events_by_id ON events (id);
CREATE INDEX events_by_task ON events (task) WHERE task != '';
CREATE INDEX notices ON events (gossip) WHERE log IS NULL;

-- A held event hides itself and all after it, until an actor has judged it.
CREATE TABLE unread (
    member INTEGER NOT NULL,
    event INTEGER NOT NULL,
    held INTEGER NOT NULL,
    PRIMARY KEY (member, event)
) WITHOUT ROWID;
CREATE INDEX unread_held ON unread (member, event) WHERE held;

CREATE TABLE receipts (
    log INTEGER NOT NULL,
    reader BLOB NOT NULL,
    stored_epoch INTEGER NOT NULL,
    stored_number INTEGER NOT NULL,
    read_epoch INTEGER NOT NULL,
    read_number INTEGER NOT NULL,
    missed BLOB NOT NULL,
    PRIMARY KEY (log, reader)
) WITHOUT ROWID;

-- Blobs that entries name, and the node that wrote the entry.
CREATE TABLE blobs (
    gossip INTEGER NOT NULL,
    hash TEXT NOT NULL,
    size INTEGER NOT NULL,
    node BLOB NOT NULL,
    author BLOB NOT NULL,
    recipient BLOB NOT NULL,
    written REAL NOT NULL,
    here INTEGER NOT NULL,
    PRIMARY KEY (gossip, hash)
) WITHOUT ROWID;

CREATE TABLE tasks (
    member INTEGER NOT NULL,
    id TEXT NOT NULL,
    peer BLOB NOT NULL,
    open INTEGER NOT NULL,
    created REAL NOT NULL,
    updated REAL NOT NULL,
    sealed BLOB NOT NULL,
    UNIQUE (member, id)
);
CREATE INDEX tasks_by_age ON tasks (member, open, updated);
