-- The recipients whom the last attempt did not reach. `recipient` is a digest, as in the outbox.
CREATE TABLE undelivered (
    recipient BYTEA NOT NULL,
    target    BIGINT NOT NULL,
    delivery  TEXT NOT NULL,
    PRIMARY KEY (recipient, target)
);
