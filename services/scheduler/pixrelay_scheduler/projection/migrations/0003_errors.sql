-- The ledger of system errors.
CREATE TABLE errors (
    id          bigint PRIMARY KEY,  -- the sequence of its event
    service     text NOT NULL,
    component   text NOT NULL,
    bot_id      text,
    schedule_id text,
    slot_id     text NOT NULL,
    target_id   text,
    pixiv_id    bigint,
    stage       text NOT NULL,
    error_type  text NOT NULL,
    message     text NOT NULL,
    remedy      text NOT NULL,
    http_status integer,
    retryable   boolean NOT NULL,
    created_at  timestamptz NOT NULL,
    resolved_at timestamptz
);
CREATE INDEX errors_by_slot ON errors (slot_id);
CREATE INDEX errors_unresolved ON errors (id) WHERE resolved_at IS NULL;
