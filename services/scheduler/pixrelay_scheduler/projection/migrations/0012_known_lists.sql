-- What slots have lately read of Pixiv's lists. It is a cache, so a rebuild leaves it alone, and
-- emptying it costs only requests.
CREATE TABLE known_lists (
    scope        text NOT NULL,
    request_hash bytea NOT NULL,
    work_ids     bigint[] NOT NULL,
    is_whole     boolean NOT NULL,
    read_at      timestamptz NOT NULL,
    head_read_at timestamptz NOT NULL,
    PRIMARY KEY (scope, request_hash)
);

CREATE TABLE known_works (
    scope   text NOT NULL,
    work_id bigint NOT NULL,
    seen_at timestamptz NOT NULL,
    body    bytea NOT NULL,
    PRIMARY KEY (scope, work_id)
);
