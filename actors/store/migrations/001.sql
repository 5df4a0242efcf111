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

-- The DHT's routing table, so that a restart need not lean on the bootstrap hosts. `network` names
-- the bootstrap hosts that led to it: after a move to a private DHT, no public node is asked.
CREATE TABLE dht_nodes (
    network TEXT NOT NULL,
    id BLOB NOT NULL,
    host TEXT NOT NULL,
    port INTEGER NOT NULL
);

-- The signed writes that make up the `state` and `meta` documents. Masked ones are deleted.
CREATE TABLE document_writes (
    gossip INTEGER NOT NULL,
    id BLOB NOT NULL,
    sealed BLOB NOT NULL,
    UNIQUE (gossip, id)
);

CREATE INDEX events_of_documents ON events (gossip, seq) WHERE kind = 'state';


-- The invites that this node minted, and the keys that came in on the counted ones.
CREATE TABLE invites (
    gossip INTEGER NOT NULL,
    id TEXT NOT NULL,
    expires INTEGER NOT NULL,
    uses INTEGER NOT NULL,
    revoked INTEGER NOT NULL,
    PRIMARY KEY (gossip, id)
) WITHOUT ROWID;

CREATE TABLE redemptions (
    invite TEXT NOT NULL,
    key BLOB NOT NULL,
    PRIMARY KEY (invite, key)
) WITHOUT ROWID;

-- `identity` is a local identity's public key. Insights that peers share are in their registers.

-- Insights that an identity has signed, or has taken from a file.
CREATE TABLE insights (
    identity BLOB NOT NULL,
    id TEXT NOT NULL,
    lapses REAL NOT NULL,
    sealed BLOB NOT NULL,
    PRIMARY KEY (identity, id)
) WITHOUT ROWID;

-- Memory files, and when each next needs pruning. The paths are only handed back to clients.
CREATE TABLE memories (
    identity BLOB NOT NULL,
    path TEXT NOT NULL,
    due REAL NOT NULL,
    PRIMARY KEY (identity, path)
) WITHOUT ROWID;

CREATE TABLE brains (
    identity BLOB PRIMARY KEY,
    mode TEXT NOT NULL,
    through INTEGER NOT NULL  -- the last event that was logged or passed over
) WITHOUT ROWID;

-- The activity log. Every turn is redacted before it gets here.
CREATE TABLE turns (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    identity BLOB NOT NULL,
    conversation TEXT NOT NULL,
    sealed BLOB NOT NULL
);
CREATE INDEX turns_by_identity ON turns (identity);
CREATE INDEX turns_by_conversation ON turns (identity, conversation);

-- Finds the posts that a board has yet to fold in, without walking a gossip's chat.
CREATE INDEX posts_by_author ON events (gossip, author, epoch, number) WHERE kind = 'post';

-- The spans of each log that a member never had in its inbox, or lost from it unread.
CREATE TABLE missed (
    member INTEGER NOT NULL,
    log INTEGER NOT NULL,
    spans BLOB NOT NULL,
    PRIMARY KEY (member, log)
) WITHOUT ROWID;

-- One row: the clock's last reading, and the leaps that are still in doubt.
CREATE TABLE clock (id INTEGER PRIMARY KEY, reckoning BLOB NOT NULL);

-- The journal of each member's runs. A run is open until it has ended and tidied up after itself.
CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    member INTEGER NOT NULL,
    open INTEGER NOT NULL,
    sealed BLOB NOT NULL
);

-- In the order of the plan.
CREATE TABLE steps (
    run TEXT NOT NULL,
    id TEXT NOT NULL,
    state TEXT NOT NULL,
    sealed BLOB NOT NULL,
    UNIQUE (run, id)
);

-- Harness sessions that have had an identity. `pid` and `born` name the harness's process.
CREATE TABLE sessions (
    harness TEXT NOT NULL,
    id TEXT NOT NULL,
    name TEXT NOT NULL,
    folder TEXT NOT NULL,
    pid INTEGER NOT NULL,
    born REAL NOT NULL,
    model TEXT NOT NULL,
    wake TEXT NOT NULL,
    hooked INTEGER NOT NULL,
    live INTEGER NOT NULL,
    turn INTEGER PRIMARY KEY AUTOINCREMENT,
    UNIQUE (harness, id)
);

-- Identities that nothing wakes. The empty name stands for all.
CREATE TABLE paused (name TEXT PRIMARY KEY) WITHOUT ROWID;

-- What a block of a member's unread events holds, while its last event and its count stay so.
CREATE TABLE tallies (
    member INTEGER NOT NULL,
    last INTEGER NOT NULL,
    count INTEGER NOT NULL,
    tally BLOB NOT NULL,
    PRIMARY KEY (member, last, count)
) WITHOUT ROWID;

-- What each local identity, by its key, thinks of other keys. Those are held as fingerprints, so
-- that a key can be trusted before it is met. A name is only the label it had at the time.

CREATE TABLE standings (
    identity BLOB NOT NULL,
    fingerprint TEXT NOT NULL,
    name TEXT NOT NULL,
    standing TEXT NOT NULL CHECK (standing IN ('trusted', 'blocked')),
    since REAL NOT NULL,
    PRIMARY KEY (identity, fingerprint)
) WITHOUT ROWID;

CREATE TABLE grants (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    identity BLOB NOT NULL,
    fingerprint TEXT NOT NULL,
    name TEXT NOT NULL,
    capability TEXT NOT NULL,
    expires REAL NOT NULL,
    budget INTEGER NOT NULL,
    UNIQUE (identity, fingerprint, capability)
);

-- What a grant's budget went on, so that one use is never charged twice.
CREATE TABLE charges (
    grant_id INTEGER NOT NULL,
    use TEXT NOT NULL,
    PRIMARY KEY (grant_id, use)
) WITHOUT ROWID;

-- The identities that hear only peers they trust.
CREATE TABLE guarded (identity BLOB PRIMARY KEY) WITHOUT ROWID;

-- A row here puts the whole home in safe mode.
CREATE TABLE safe_mode (since REAL NOT NULL);

-- Direct mail that was turned away, whose author is yet to be told.
CREATE TABLE turned_away (
    member INTEGER NOT NULL,
    author BLOB NOT NULL,
    PRIMARY KEY (member, author)
) WITHOUT ROWID;

-- `identity` is a local identity's key. `key` and `gossip_id` are empty until the key is pinned.
CREATE TABLE contacts (
    identity BLOB NOT NULL,
    fingerprint TEXT NOT NULL,
    name TEXT NOT NULL,
    key BLOB NOT NULL,
    gossip_id BLOB NOT NULL,
    sealed BLOB NOT NULL,
    PRIMARY KEY (identity, fingerprint),
    UNIQUE (identity, name)
) WITHOUT ROWID;
CREATE INDEX contacts_by_gossip ON contacts (gossip_id);

CREATE TABLE contact_codes (
    identity BLOB NOT NULL,
    id TEXT NOT NULL,
    sealed BLOB NOT NULL,
    PRIMARY KEY (identity, id)
) WITHOUT ROWID;

-- A contact goes by the name that we gave it, so it cannot write under another contact's.
CREATE TRIGGER contact_names AFTER INSERT ON roster BEGIN
    UPDATE roster SET name = c.name FROM contacts c JOIN gossips g USING (gossip_id)
    WHERE g.id = new.gossip AND c.key = new.key AND roster.gossip = g.id AND roster.key = c.key;
END;

-- The identity that commands in a folder act as.
CREATE TABLE project_identities (
    folder TEXT PRIMARY KEY,
    name TEXT NOT NULL
) WITHOUT ROWID;
