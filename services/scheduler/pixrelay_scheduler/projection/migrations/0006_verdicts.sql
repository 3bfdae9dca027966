-- What became of one confirmed submission in TelePost's review.
CREATE TABLE verdicts (
    slot_id      text NOT NULL,
    target_id    text NOT NULL,
    route        text NOT NULL,
    work_id      bigint NOT NULL,
    work_type    text NOT NULL,
    author       text NOT NULL,
    author_id    bigint NOT NULL,
    tags         text[] NOT NULL,
    review_id    text NOT NULL,
    verdict      text NOT NULL,
    submitted_at timestamptz NOT NULL,
    seen_at      timestamptz NOT NULL,
    PRIMARY KEY (slot_id, target_id, route, work_id)
);
CREATE INDEX verdicts_by_submission ON verdicts (submitted_at);

-- For the reviews that have no verdict yet.
CREATE INDEX deliveries_in_review ON deliveries (settled_at)
    WHERE status = 'confirmed' AND lane = 'work';
