-- Finds the posts that a board has yet to fold in, without walking a gossip's chat.
CREATE INDEX posts_by_author ON events (gossip, author, epoch, number) WHERE kind = 'post';
