-- The spans of each log that a member never had in its inbox, or lost from it unread.
CREATE TABLE missed (
    member INTEGER NOT NULL,
    log INTEGER NOT NULL,
    spans BLOB NOT NULL,
    PRIMARY KEY (member, log)
) WITHOUT ROWID;

-- One row: the clock's last reading, and the leaps that are still in doubt.
CREATE TABLE clock (id INTEGER PRIMARY KEY, reckoning BLOB NOT NULL);
