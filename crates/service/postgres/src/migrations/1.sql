-- A process that has threads open. It is dead once `renewed + lease` has passed.
CREATE TABLE toolyard_owners (
    id      text PRIMARY KEY,
    renewed timestamptz NOT NULL,
    lease   interval NOT NULL
);

CREATE TABLE toolyard_threads (
    id      text COLLATE "C" PRIMARY KEY,
    owner   text,
    -- Names the one handle that may append.
    fence   text,
    -- Counts that handle's tries, so that a late one changes nothing.
    serial  bigint NOT NULL DEFAULT 0,
    len     bigint NOT NULL DEFAULT 0,
    written timestamptz NOT NULL DEFAULT now(),
    -- Empty for a thread that is nobody's child.
    parent  bytea NOT NULL DEFAULT '',
    folder  bytea,
    summary bytea
);
CREATE INDEX toolyard_threads_by_parent ON toolyard_threads (parent, written DESC);
CREATE INDEX toolyard_threads_by_folder ON toolyard_threads (folder, parent, written DESC);

-- One row for each append. It is `bytea`, so that the database's encoding does not matter.
CREATE TABLE toolyard_records (
    thread text COLLATE "C" NOT NULL REFERENCES toolyard_threads ON DELETE CASCADE,
    start  bigint NOT NULL,
    bytes  bytea NOT NULL,
    PRIMARY KEY (thread, start)
);
