-- One work that was sent on one route, or that PixivFlow had sent before an import.
CREATE TABLE works (
    id           bigint PRIMARY KEY,  -- the sequence of its request, as in `deliveries`, or its import
    subject      text NOT NULL,
    work_type    text NOT NULL,
    work_id      bigint NOT NULL,
    status       text NOT NULL,
    route        text,                -- an import knows it at best, and nothing that follows
    slot_id      text,
    target_id    text,
    sent_at      timestamptz,
    confirmed_at timestamptz,
    review_id    text,
    verdict      text,
    verdict_at   timestamptz,
    author_id    bigint,
    r18          boolean,
    title        text,
    author       text,
    tags         text[],
    title_key    text,                -- both in NFKC and lower case, for a search
    author_key   text,
    tag_keys     bigint[]             -- a hash of each tag in that form, which is quicker to count by
);
CREATE INDEX works_by_subject ON works (subject);
CREATE INDEX works_by_work ON works (work_id);
CREATE INDEX works_by_slot ON works (slot_id);

-- The works that one CandidatesScanned lists, so that a work's story finds its scans.
CREATE TABLE listings (
    seq       bigint PRIMARY KEY,
    slot_id   text NOT NULL,
    target_id text NOT NULL,
    work_type text NOT NULL,
    work_ids  bigint[] NOT NULL
);

-- Small JPEGs. They are not in the log, so a rebuild keeps them and cannot bring them back.
CREATE TABLE thumbnails (
    work_type text NOT NULL,
    work_id   bigint NOT NULL,
    stored_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    jpeg      bytea NOT NULL,
    PRIMARY KEY (work_type, work_id)
);
ALTER TABLE thumbnails ALTER jpeg SET STORAGE EXTERNAL;

-- An older scheduler that still runs during a rollout would project events and leave these tables
-- out. It does not know this column, so it can no longer move the checkpoint.
ALTER TABLE checkpoint ADD works_seq bigint NOT NULL DEFAULT 0;
UPDATE checkpoint SET works_seq = seq;
ALTER TABLE checkpoint ADD CONSTRAINT projected_by_an_older_version CHECK (works_seq = seq);

-- A projector that can read a marked event folds the log again, which fills the new tables.
UPDATE events SET readable = false WHERE seq = (SELECT min(seq) FROM events WHERE readable);
