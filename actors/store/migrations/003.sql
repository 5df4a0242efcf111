-- Each checkout's ledger of uncommitted edits.
CREATE TABLE edits (
    checkout TEXT PRIMARY KEY,
    sealed BLOB NOT NULL
);

-- The peers with whose machines a member exchanges what is waiting for the person.
CREATE TABLE waiting_links (
    member INTEGER NOT NULL,
    peer BLOB NOT NULL,
    PRIMARY KEY (member, peer)
);
