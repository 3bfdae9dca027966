-- A copy of every event, for SQL audits and for refilling a lost stream. A rebuild keeps it.
CREATE TABLE events (
    seq            bigint PRIMARY KEY,
    id             text NOT NULL,
    subject        text NOT NULL,
    type           text NOT NULL,
    time           timestamptz NOT NULL,
    correlation_id text NOT NULL,
    causation_id   text,
    readable       boolean NOT NULL,  -- by the version that copied it
    raw            bytea NOT NULL     -- the message, byte for byte
);
CREATE INDEX events_by_correlation ON events (correlation_id);
CREATE INDEX events_unreadable ON events (seq) WHERE NOT readable;

-- An event's fields, as in `SELECT e.data ->> 'slot_id' FROM events e`. jsonb cannot hold a NUL.
CREATE FUNCTION data(e events) RETURNS jsonb LANGUAGE sql STABLE AS $$
    SELECT regexp_replace(
               convert_from(e.raw, 'UTF8'), '(?<!\\)((?:\\\\)*)\\u0000', '\1\\ufffd', 'g'
           )::jsonb -> 'data'
     WHERE e.readable
$$;

-- The last event that the tables below reflect. Its id reveals a log that was replaced.
CREATE TABLE checkpoint (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    seq      bigint NOT NULL,
    event_id text NOT NULL
);
INSERT INTO checkpoint (seq, event_id) VALUES (0, '');

CREATE TABLE slots (
    slot_id         text PRIMARY KEY,
    seq             bigint NOT NULL,
    schedule_id     text NOT NULL,
    kind            text NOT NULL,
    trigger         text NOT NULL,
    name            text NOT NULL,
    local_date      date NOT NULL,
    occurrence_at   timestamptz NOT NULL,
    opened_at       timestamptz NOT NULL,
    started_at      timestamptz,
    finished_at     timestamptz,
    status          text NOT NULL,
    business_status text,
    pixiv_requests  integer
);
CREATE INDEX slots_newest ON slots (seq);
CREATE INDEX slots_by_schedule ON slots (schedule_id, seq);
CREATE INDEX slots_by_day ON slots (local_date);

-- One target in one slot.
CREATE TABLE cells (
    slot_id   text NOT NULL,
    target_id text NOT NULL,
    position  integer NOT NULL,
    work_type text NOT NULL,
    status    text NOT NULL,
    stage     integer NOT NULL,
    work_ids  bigint[],
    reason    text,
    detail    text,
    PRIMARY KEY (slot_id, target_id)
);

-- One work that a cell locked.
CREATE TABLE picks (
    slot_id   text NOT NULL,
    target_id text NOT NULL,
    pick      integer NOT NULL,
    locked_at timestamptz NOT NULL,
    work_type text NOT NULL,
    work_id   bigint NOT NULL,
    title     text NOT NULL,
    author    text NOT NULL,
    author_id bigint NOT NULL,
    tags      text[] NOT NULL,
    status    text NOT NULL,
    why       text,
    PRIMARY KEY (slot_id, target_id, pick)
);
CREATE INDEX picks_by_work ON picks (work_id);

-- One work or notice on one route.
CREATE TABLE deliveries (
    subject         text PRIMARY KEY,
    id              bigint NOT NULL,  -- the sequence of its request
    route           text NOT NULL,
    lane            text NOT NULL,
    slot_id         text NOT NULL,
    target_id       text NOT NULL,
    item            text NOT NULL,
    work_id         bigint,
    title           text,
    idempotency_key text NOT NULL,
    requested_at    timestamptz NOT NULL,
    status          text NOT NULL,
    attempts        integer NOT NULL,
    retry_at        timestamptz,
    settled_at      timestamptz,
    http_status     integer,
    code            text,
    message         text,
    remedy          text,
    remote_id       text
);
CREATE INDEX deliveries_newest ON deliveries (id);
CREATE INDEX deliveries_by_slot ON deliveries (slot_id);
CREATE INDEX deliveries_unsettled ON deliveries (id) WHERE status IN ('waiting', 'sending', 'dead');

CREATE TABLE route_changes (
    seq     bigint PRIMARY KEY,
    route   text NOT NULL,
    lane    text NOT NULL,
    at      timestamptz NOT NULL,
    paused  boolean NOT NULL,
    cause   text,
    problem text,
    remedy  text
);

CREATE TABLE missed_occurrences (
    seq         bigint PRIMARY KEY,
    schedule_id text NOT NULL,
    first       timestamptz NOT NULL,
    last        timestamptz NOT NULL,
    count       integer NOT NULL,
    why         text NOT NULL
);
