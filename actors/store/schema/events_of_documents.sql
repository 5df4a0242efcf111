CREATE INDEX events_of_documents ON events (gossip, seq) WHERE kind = 'state';
