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
