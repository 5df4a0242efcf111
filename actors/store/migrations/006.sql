-- Running counts, so that nothing has to walk an inbox or a history to say how long it is.

-- How many events each author has for each recipient.
CREATE TABLE event_counts (
    gossip INTEGER NOT NULL,
    author BLOB NOT NULL,
    recipient BLOB NOT NULL,
    count INTEGER NOT NULL,
    PRIMARY KEY (gossip, author, recipient)
) WITHOUT ROWID;
INSERT INTO event_counts SELECT gossip, author, recipient, count(*) FROM events GROUP BY 1, 2, 3;

CREATE TRIGGER event_added AFTER INSERT ON events BEGIN
    INSERT INTO event_counts VALUES (new.gossip, new.author, new.recipient, 1)
    ON CONFLICT DO UPDATE SET count = count + 1;
END;
CREATE TRIGGER event_dropped AFTER DELETE ON events BEGIN
    UPDATE event_counts SET count = count - 1
    WHERE (gossip, author, recipient) = (old.gossip, old.author, old.recipient);
    DELETE FROM event_counts
    WHERE (gossip, author, recipient, count) = (old.gossip, old.author, old.recipient, 0);
END;

-- A quiet gossip's history is found without walking a busy one's.
CREATE INDEX events_by_gossip ON events (gossip);

-- The event's log, or 0 for a notice.
ALTER TABLE unread ADD COLUMN log INTEGER NOT NULL DEFAULT 0;
UPDATE unread SET log = coalesce((SELECT log FROM events WHERE seq = event), 0);

-- How many of a log's events a member has not read, in each block of 2,048. Rows of `unread` are
-- added and deleted, and never moved or replaced, which these triggers would miss.
CREATE TABLE unread_counts (
    member INTEGER NOT NULL,
    block INTEGER NOT NULL,
    log INTEGER NOT NULL,
    count INTEGER NOT NULL,
    PRIMARY KEY (member, block, log)
) WITHOUT ROWID;
INSERT INTO unread_counts SELECT member, event / 2048, log, count(*) FROM unread GROUP BY 1, 2, 3;

CREATE TRIGGER unread_added AFTER INSERT ON unread BEGIN
    INSERT INTO unread_counts VALUES (new.member, new.event / 2048, new.log, 1)
    ON CONFLICT DO UPDATE SET count = count + 1;
END;
CREATE TRIGGER unread_dropped AFTER DELETE ON unread BEGIN
    UPDATE unread_counts SET count = count - 1
    WHERE (member, block, log) = (old.member, old.event / 2048, old.log);
    DELETE FROM unread_counts
    WHERE (member, block, log, count) = (old.member, old.event / 2048, old.log, 0);
END;

-- What a span of a member's unread events holds, while its last event and its count stay so.
DROP TABLE tallies;
CREATE TABLE tallies (
    member INTEGER NOT NULL,
    first INTEGER NOT NULL,
    size INTEGER NOT NULL,
    last INTEGER NOT NULL,
    count INTEGER NOT NULL,
    tally BLOB NOT NULL,
    PRIMARY KEY (member, first, size)
) WITHOUT ROWID;
