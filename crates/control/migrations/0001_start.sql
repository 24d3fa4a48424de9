-- Format version 1. The same text runs on SQLite and on PostgreSQL.

-- Counts edits. Every edit raises it first, which also makes edits take turns across replicas.
CREATE TABLE revision (value BIGINT NOT NULL);
INSERT INTO revision (value) VALUES (0);

-- What all replicas must agree on: the subscription's id, identities, signing keys.
CREATE TABLE properties (name TEXT PRIMARY KEY, value TEXT NOT NULL);

-- Who may act on Azure. A lease lapses when `beat` stops rising; no wall clock is trusted.
CREATE TABLE lease (holder TEXT NOT NULL, machine TEXT NOT NULL, beat BIGINT NOT NULL);
INSERT INTO lease (holder, machine, beat) VALUES ('', '', 0);

-- ARM resources. Keys are ids in lower case, as bytes so that both databases sort them alike.
CREATE TABLE resources (
    key        BYTEA PRIMARY KEY,
    id         TEXT NOT NULL,
    type       TEXT NOT NULL,
    body       TEXT NOT NULL,
    private    TEXT NOT NULL,
    revision   BIGINT NOT NULL
);
CREATE INDEX resources_by_type ON resources (type, key);

-- Namespaces that are scaled. `key` is null once one is deleted, until its data is gone too.
-- Edits write `setting`, `orders` and `revision`; the control loop writes `state` and `port`.
CREATE TABLE targets (
    uid         BIGINT PRIMARY KEY,
    key         TEXT UNIQUE,
    id          TEXT NOT NULL,
    name        TEXT NOT NULL,
    machine     TEXT,
    setting     TEXT,
    setting_key BYTEA,
    orders      TEXT NOT NULL,
    revision    BIGINT NOT NULL,
    state       TEXT NOT NULL,
    port        BIGINT NOT NULL
);
CREATE INDEX targets_by_revision ON targets (revision);
CREATE INDEX targets_by_name ON targets (name);

-- Run history. `id` is the event's time in microseconds, raised where needed to keep the order.
CREATE TABLE events (
    target BIGINT NOT NULL,
    id     BIGINT NOT NULL,
    kind   TEXT NOT NULL,
    body   TEXT NOT NULL,
    PRIMARY KEY (target, id)
);

-- Metrics, up to 60 points of `step` seconds to a row. `entity` is empty for the whole namespace.
CREATE TABLE samples (
    target BIGINT NOT NULL,
    metric TEXT NOT NULL,
    step   BIGINT NOT NULL,
    entity TEXT NOT NULL,
    start  BIGINT NOT NULL,
    points BYTEA NOT NULL,
    PRIMARY KEY (target, metric, step, entity, start)
);
CREATE INDEX samples_by_age ON samples (step, start);

-- Notifications, written with their event. `due` and `letter` are null once one is settled.
-- `recipient` is a digest, since a webhook's URL must not outlive its letter.
CREATE TABLE outbox (
    target    BIGINT NOT NULL,
    event     BIGINT NOT NULL,
    position  BIGINT NOT NULL,
    recipient BYTEA NOT NULL,
    letter    TEXT,
    due       BIGINT,
    delivery  TEXT NOT NULL,
    PRIMARY KEY (target, event, position)
);
CREATE INDEX outbox_by_due ON outbox (due);
CREATE INDEX outbox_in_line ON outbox (target, recipient, event) WHERE due IS NOT NULL;
