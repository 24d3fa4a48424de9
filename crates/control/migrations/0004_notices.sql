-- Format version 4.

-- 1 for a letter that may go out together with others to the same recipient.
ALTER TABLE outbox ADD COLUMN gathers BIGINT NOT NULL DEFAULT 0;

-- For the history of all namespaces together. Target 0 is the controller itself.
CREATE INDEX events_by_time ON events (id);
