-- A row now counts the verdicts on one tag's works that were confirmed from `since` on. That is the
-- start of each quarter in UTC, from the year of the log's first event. The difference of two
-- rows counts the time between them, so a report of any long period has only its ends to count.
TRUNCATE tag_counts;
ALTER TABLE tag_counts
    ADD since timestamptz NOT NULL,
    DROP CONSTRAINT tag_counts_pkey,
    ADD PRIMARY KEY (since, key);

INSERT INTO tag_counts
SELECT key, max(id),
       count(*) FILTER (WHERE verdict = 'published'), count(*) FILTER (WHERE verdict = 'rejected'),
       count(*) FILTER (WHERE verdict = 'refetched'), count(*) FILTER (WHERE verdict = 'expired'),
       count(*) FILTER (WHERE verdict = 'given_up'), since
  FROM works, unnest(tag_keys) key,
       generate_series((SELECT date_trunc('year', time) FROM events WHERE seq = 1),
                       confirmed_at, '3 months') since
 WHERE verdict IS NOT NULL
 GROUP BY since, key
 ORDER BY since, key;
