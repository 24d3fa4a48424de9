-- Format version 2.

-- The layout of a row's `orders` and `state`. Rows of format 1 are rewritten when the store opens.
ALTER TABLE targets ADD COLUMN format BIGINT NOT NULL DEFAULT 1;

-- Stretches in which an entity's level, such as its count of messages, did not change. They stand
-- in for samples. `until` is the largest integer while one lasts.
CREATE TABLE plateaus (
    target BIGINT NOT NULL,
    metric TEXT NOT NULL,
    entity TEXT NOT NULL,
    since  BIGINT NOT NULL,
    until  BIGINT NOT NULL,
    value  DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (target, metric, entity, since)
);
CREATE INDEX plateaus_by_end ON plateaus (target, metric, until);
