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
