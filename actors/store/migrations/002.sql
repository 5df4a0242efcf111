-- Each machine that has vouched for an identity. A key that has moved has several.
CREATE TABLE vouches (
    gossip INTEGER NOT NULL,
    key BLOB NOT NULL,
    fingerprint TEXT NOT NULL,
    machine TEXT NOT NULL,
    node BLOB NOT NULL,
    vouch BLOB NOT NULL,
    PRIMARY KEY (gossip, key, node)
) WITHOUT ROWID;
CREATE INDEX vouches_by_fingerprint ON vouches (fingerprint);

-- The first key that had each `name` or `name@machine`, or the one that the user has accepted.
CREATE TABLE pins (
    gossip INTEGER NOT NULL,
    label TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    accepted INTEGER NOT NULL,
    PRIMARY KEY (gossip, label)
) WITHOUT ROWID;
INSERT OR IGNORE INTO pins SELECT gossip, name, fingerprint, 0 FROM roster ORDER BY joined;
