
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
