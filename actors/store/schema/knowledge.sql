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
