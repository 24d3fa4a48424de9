-- Who is signed in. `key` is a keyed digest of the cookie, token, link or code, so that a copy of
-- this table signs nobody in. `expires` is in seconds.
CREATE TABLE sessions (key BYTEA PRIMARY KEY, body TEXT NOT NULL, expires BIGINT NOT NULL);
CREATE INDEX sessions_by_age ON sessions (expires);
