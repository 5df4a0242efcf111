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
