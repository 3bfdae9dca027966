-- The verdicts of all time on one tag, so that a report of a long period need not count them.
CREATE TABLE tag_counts (
    key       bigint PRIMARY KEY,  -- as in `works.tag_keys`
    latest    bigint NOT NULL,     -- the last of those works, which has the tag's spelling
    published integer NOT NULL,
    rejected  integer NOT NULL,
    refetched integer NOT NULL,
    expired   integer NOT NULL,
    given_up  integer NOT NULL
);

-- As with `works_seq`: an older scheduler would leave its verdicts uncounted. This comes before the
-- counting, since its lock makes one that is projecting finish first.
ALTER TABLE checkpoint ADD counts_seq bigint NOT NULL DEFAULT 0;
UPDATE checkpoint SET counts_seq = seq;
ALTER TABLE checkpoint
    DROP CONSTRAINT projected_by_an_older_version,
    ADD CONSTRAINT projected_by_an_older_version CHECK (works_seq = seq AND counts_seq = seq);

INSERT INTO tag_counts
SELECT key, max(id),
       count(*) FILTER (WHERE verdict = 'published'), count(*) FILTER (WHERE verdict = 'rejected'),
       count(*) FILTER (WHERE verdict = 'refetched'), count(*) FILTER (WHERE verdict = 'expired'),
       count(*) FILTER (WHERE verdict = 'given_up')
  FROM works, unnest(tag_keys) key
 WHERE verdict IS NOT NULL
 GROUP BY key;
