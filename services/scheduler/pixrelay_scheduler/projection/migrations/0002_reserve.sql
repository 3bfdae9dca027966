-- One banked candidate in one scan. The reserve is a fold of these.
CREATE TABLE sightings (
    seq       bigint NOT NULL,
    position  integer NOT NULL,
    at        timestamptz NOT NULL,
    slot_id   text NOT NULL,
    target_id text NOT NULL,
    topic     text NOT NULL,
    work_type text NOT NULL,
    work_id   bigint NOT NULL,
    created   timestamptz NOT NULL,
    published date NOT NULL,     -- in Japan
    listed    boolean NOT NULL,  -- false when it was drawn from the reserve itself
    fate      text NOT NULL,
    title     text NOT NULL,
    author    text NOT NULL,
    author_id bigint NOT NULL,
    tags      text[] NOT NULL,
    bookmarks bigint NOT NULL,
    views     bigint NOT NULL,
    PRIMARY KEY (seq, position)
);
CREATE INDEX sightings_by_target ON sightings (target_id, topic, work_type, published);
