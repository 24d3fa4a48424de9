-- Format version 6.

-- For each attached namespace: since when it has been watched or scaled, and against what baseline.
CREATE TABLE accounts (
    target BIGINT PRIMARY KEY,
    body   TEXT NOT NULL
);

-- What each clock hour came to, really and in a simulation: of the baseline while autobus was
-- acting, and of autobus while it was watching. `start` is in seconds since the Unix epoch.
CREATE TABLE hours (
    target               BIGINT NOT NULL,
    start                BIGINT NOT NULL,
    acting               BIGINT NOT NULL,
    unit_hours           DOUBLE PRECISION NOT NULL,
    overload             BIGINT NOT NULL,
    simulated_unit_hours DOUBLE PRECISION NOT NULL,
    simulated_overload   BIGINT NOT NULL,
    -- The simulation's size as the hour began, from which a later one goes on.
    simulated_units      BIGINT NOT NULL,
    PRIMARY KEY (target, start)
);
CREATE INDEX hours_by_start ON hours (start);
