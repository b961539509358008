"""The tables of a store. docs/store.md explains them."""

BANDIT_TABLES = {f"driftbandit_{name}" for name in ("snapshots", "events", "states", "keys")}

# This also brings the tables of an earlier format up to date.
SCHEMA = """
CREATE TABLE IF NOT EXISTS driftbandit_format (version INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS driftbandit_secret (secret TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS driftbandit_bandits (id BIGINT PRIMARY KEY, name TEXT NOT NULL UNIQUE);
CREATE TABLE IF NOT EXISTS driftbandit_events (
    bandit BIGINT NOT NULL, sequence BIGINT NOT NULL, time DOUBLE PRECISION NOT NULL,
    kind TEXT NOT NULL, decision TEXT, arm TEXT, value DOUBLE PRECISION, key TEXT, detail TEXT,
    PRIMARY KEY (bandit, sequence)
) {clustered};
CREATE UNIQUE INDEX IF NOT EXISTS driftbandit_outcomes ON driftbandit_events (bandit, decision)
    WHERE kind IN ('rewarded', 'expired');
CREATE TABLE IF NOT EXISTS driftbandit_states (
    bandit BIGINT NOT NULL, format INTEGER NOT NULL, reader INTEGER NOT NULL,
    sequence BIGINT NOT NULL, state {bytes} NOT NULL, PRIMARY KEY (bandit, format)
);
CREATE TABLE IF NOT EXISTS driftbandit_keys (
    bandit BIGINT NOT NULL, key TEXT NOT NULL, kind TEXT NOT NULL,
    time DOUBLE PRECISION NOT NULL, value TEXT NOT NULL, PRIMARY KEY (bandit, key)
) {clustered};
DELETE FROM driftbandit_format;
INSERT INTO driftbandit_format VALUES ({format})
"""
