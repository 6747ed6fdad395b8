-- A database as format version 1 wrote it. Never edit this: every later release must open it.
PRAGMA application_id = 1415137100;
PRAGMA user_version = 1;
CREATE TABLE goals (
    id           INTEGER PRIMARY KEY,
    thread_id    TEXT    NOT NULL,
    objective    TEXT    NOT NULL,
    status       TEXT    NOT NULL CHECK (status IN ('active', 'blocked', 'complete')),
    token_budget INTEGER CHECK (token_budget > 0),
    tokens_used  INTEGER NOT NULL DEFAULT 0 CHECK (tokens_used >= 0),
    time_used_ms INTEGER NOT NULL DEFAULT 0 CHECK (time_used_ms >= 0),
    created_at   INTEGER NOT NULL,
    updated_at   INTEGER NOT NULL
) STRICT;
CREATE INDEX goals_by_thread ON goals (thread_id);
INSERT INTO goals VALUES (1, 'old', 'Draft it', 'complete', NULL, 40, 900, 1735689000, 1735689100);
INSERT INTO goals VALUES (2, 'old', 'Ship it', 'active', 5000, 1200, 61500, 1735689200, 1735689300);
