-- The signed writes that make up the `state` and `meta` documents. Masked ones are deleted.
CREATE TABLE document_writes (
    gossip INTEGER NOT NULL,
    id BLOB NOT NULL,
    sealed BLOB NOT NULL,
    UNIQUE (gossip, id)
);
