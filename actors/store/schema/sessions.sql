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
