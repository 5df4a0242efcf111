-- At a relay: the generation of its gossip's key that an envelope's sender proved, if any.
ALTER TABLE envelopes ADD COLUMN generation BLOB NOT NULL DEFAULT x'';
