-- For an artist's cool-down.
CREATE INDEX picks_stored ON picks (locked_at) WHERE status = 'stored';

-- The perceptual hash of a stored work's first page.
CREATE TABLE picture_hashes (
    seq          bigint PRIMARY KEY,
    work_id      bigint NOT NULL,
    picture_hash text NOT NULL
);

-- What one CandidatesScanned says of its target's supply.
CREATE TABLE scans (
    seq       bigint PRIMARY KEY,
    slot_id   text NOT NULL,
    target_id text NOT NULL,
    stage     integer NOT NULL,
    at        timestamptz NOT NULL,
    day       date,            -- if the scan was of one day
    counts    jsonb NOT NULL
);
CREATE INDEX scans_by_target ON scans (target_id, at);
