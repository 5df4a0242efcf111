-- Each gossip's signed records of owners and removals, and their keys. A newcomer stores them
-- before it has a row in `gossips`.
CREATE TABLE chains (gossip_id BLOB PRIMARY KEY, sealed BLOB NOT NULL) WITHOUT ROWID;

-- The records that the local members have been told of, and whose removals have ended trust.
CREATE TABLE enforced (gossip_id BLOB NOT NULL, record BLOB NOT NULL, UNIQUE (gossip_id, record));

-- The records that we have left at each relay.
CREATE TABLE record_deposits (
    gossip INTEGER NOT NULL,
    depot BLOB NOT NULL,
    record BLOB NOT NULL,
    expires REAL NOT NULL,
    PRIMARY KEY (gossip, depot, record)
) WITHOUT ROWID;

-- Whether this home trusts the machine that comes in on an invite.
ALTER TABLE invites ADD COLUMN trusts INTEGER NOT NULL DEFAULT 0;
