-- The DHT's routing table, so that a restart need not lean on the bootstrap hosts. `network` names
-- the bootstrap hosts that led to it: after a move to a private DHT, no public node is asked.
CREATE TABLE dht_nodes (
    network TEXT NOT NULL,
    id BLOB NOT NULL,
    host TEXT NOT NULL,
    port INTEGER NOT NULL
);
