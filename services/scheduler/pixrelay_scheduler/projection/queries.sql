-- name: slots
-- Newest first, each with its cells.
SELECT s.*,
       ARRAY(SELECT to_jsonb(c) FROM cells c WHERE c.slot_id = s.slot_id ORDER BY position) AS cells
  FROM slots s
 WHERE (%(schedule)s::text IS NULL OR s.schedule_id = %(schedule)s)
   AND (%(status)s::text IS NULL OR s.status = %(status)s)
   AND (%(since)s::timestamptz IS NULL OR s.occurrence_at >= %(since)s)
   AND (%(until)s::timestamptz IS NULL OR s.occurrence_at < %(until)s)
   AND (%(before)s::bigint IS NULL OR s.seq < %(before)s)
 ORDER BY s.seq DESC
 LIMIT %(limit)s;

-- name: failing_slots
-- Each schedule's latest finished slot, if it fell short. A refetch or a send says nothing of it.
SELECT s.*,
       ARRAY(SELECT to_jsonb(c) FROM cells c WHERE c.slot_id = s.slot_id ORDER BY position) AS cells
  FROM unnest(%(schedules)s::text[]) wanted,
       LATERAL (SELECT * FROM slots
                 WHERE schedule_id = wanted AND finished_at IS NOT NULL
                   AND kind NOT IN ('refetch', 'send') AND business_status <> 'cancelled'
                 ORDER BY seq DESC LIMIT 1) s
 WHERE s.status <> 'success' OR s.business_status = 'partial_success'
 ORDER BY s.seq DESC;

-- name: slot_details
SELECT s.*,
       ARRAY(SELECT to_jsonb(c) FROM cells c WHERE c.slot_id = s.slot_id ORDER BY position) AS cells,
       ARRAY(SELECT to_jsonb(p) FROM picks p
              WHERE p.slot_id = s.slot_id AND p.status <> 'dropped' ORDER BY pick) AS works
  FROM slots s
 WHERE slot_id = ANY (%(ids)s)
 ORDER BY array_position(%(ids)s, slot_id);

-- name: slot_events
-- With the newest event of all, which tells how far the copy goes.
SELECT seq, subject, raw FROM events WHERE correlation_id = %(slot)s
 UNION (SELECT seq, subject, raw FROM events ORDER BY seq DESC LIMIT 1)
 ORDER BY seq;

-- name: event_page
-- The row comparison and `coalesce` hide two ranges from the planner. Without statistics, as after
-- a rebuild, it takes any range for a few rows, and would read and sort the whole of it.
SELECT seq, subject, raw FROM events
 WHERE seq > %(after)s AND (seq, 0) <= (%(through)s, 0)
   AND coalesce(time >= %(since)s AND time <= %(until)s, true)
 ORDER BY seq LIMIT %(limit)s;

-- name: event_page_of_types
-- A page of each type is read from the index, so that a rare type costs no more than a common one.
SELECT seq, subject, raw FROM events
 WHERE seq = ANY (ARRAY(
       SELECT seq
         FROM unnest(%(types)s::text[]) wanted,
              LATERAL (SELECT seq FROM events
                        WHERE (type, seq) > (wanted, %(after)s) AND type <= wanted
                          AND seq <= %(through)s
                          AND coalesce(time >= %(since)s AND time <= %(until)s, true)
                        ORDER BY type, seq LIMIT %(limit)s) of_type
        ORDER BY seq LIMIT %(limit)s))
 ORDER BY seq;

-- name: event_page_of_slot
WITH own AS MATERIALIZED (SELECT * FROM events WHERE correlation_id = %(slot)s)
SELECT seq, subject, raw FROM own
 WHERE seq > %(after)s AND coalesce(type = ANY (%(types)s::text[]), true)
   AND coalesce(time >= %(since)s AND time <= %(until)s, true)
 ORDER BY seq LIMIT %(limit)s;

-- name: deliveries
SELECT *, (SELECT verdict FROM works w WHERE w.id = d.id)
  FROM deliveries d
 WHERE (%(statuses)s::text[] IS NULL OR status = ANY (%(statuses)s))
   AND (%(route)s::text IS NULL OR route = %(route)s)
   AND (%(slot)s::text IS NULL OR slot_id = %(slot)s)
   AND (%(before)s::bigint IS NULL OR id < %(before)s)
 ORDER BY id DESC
 LIMIT %(limit)s;

-- name: paused_routes
-- The last change of each lane is found by skipping along the index.
WITH RECURSIVE lanes AS (
    (SELECT * FROM route_changes ORDER BY route DESC, lane DESC, seq DESC LIMIT 1)
    UNION ALL
    SELECT next.*
      FROM lanes,
           LATERAL (SELECT * FROM route_changes
                     WHERE (route, lane) < (lanes.route, lanes.lane)
                     ORDER BY route DESC, lane DESC, seq DESC LIMIT 1) next
)
SELECT route, lane, cause, problem, remedy, at AS since FROM lanes WHERE paused ORDER BY 1, 2;

-- name: sightings
SELECT seq, slot_id, at, listed, fate, published,
       work_id AS id, work_type AS type, title, author, author_id, tags, created, bookmarks, views
  FROM sightings
 WHERE (target_id, topic, work_type) = (%(target_id)s, %(topic)s, %(work_type)s)
   AND published >= %(since)s
 ORDER BY seq, position;

-- name: missed
-- The fires that got no slot, less those that a backfill has since given one.
SELECT schedule_id, greatest(sum(count), 0)::int AS missed
  FROM (SELECT schedule_id, count FROM missed_occurrences
        UNION ALL
        SELECT schedule_id, -1
          FROM slots s
         WHERE trigger = 'backfill'
           AND EXISTS (SELECT FROM missed_occurrences m
                        WHERE daterange(first_day, last_day, '[]') @> s.local_date
                          AND m.schedule_id = s.schedule_id
                          AND s.occurrence_at BETWEEN m.first AND m.last)) fires
 GROUP BY schedule_id;

-- name: errors
SELECT *, slot_id AS trace_id
  FROM errors
 WHERE (%(error_type)s::text IS NULL OR error_type = %(error_type)s)
   AND (%(bot_id)s::text IS NULL OR bot_id = %(bot_id)s)
   AND (%(stage)s::text IS NULL OR stage = %(stage)s)
   AND (%(resolved)s::boolean IS NULL OR (resolved_at IS NOT NULL) = %(resolved)s)
   AND (%(since)s::timestamptz IS NULL OR created_at >= %(since)s)
   AND (%(until)s::timestamptz IS NULL OR created_at <= %(until)s)
   AND (%(before)s::bigint IS NULL OR id < %(before)s)
 ORDER BY id DESC
 LIMIT %(limit)s;

-- name: temporary_tables
-- With their columns and primary keys, the raw copy first.
SELECT t.relname AS name,
       array_agg(c.attname::text ORDER BY c.attnum) AS columns,
       array_agg(c.attname::text ORDER BY c.attnum) FILTER (WHERE c.attnum = ANY (i.indkey)) AS key
  FROM pg_class t
  JOIN pg_attribute c ON c.attrelid = t.oid AND c.attnum > 0 AND NOT c.attisdropped
  JOIN pg_index i ON i.indrelid = t.oid AND i.indisprimary
 WHERE t.relnamespace = pg_my_temp_schema() AND t.relkind = 'r'
 GROUP BY t.oid, t.relname
 ORDER BY t.oid;

-- name: backlog_counts
-- Each count stops at `most`, so that a large backlog costs no more than a small one.
SELECT backlog, count(*)
  FROM ((SELECT 'dead' AS backlog FROM deliveries WHERE status = 'dead' ORDER BY id LIMIT %(most)s)
        UNION ALL
        (SELECT 'waiting' FROM deliveries WHERE status IN ('waiting', 'sending')
          ORDER BY id LIMIT %(most)s)
        UNION ALL
        (SELECT 'errors' FROM errors WHERE resolved_at IS NULL ORDER BY id LIMIT %(most)s)) items
 GROUP BY backlog;

-- name: days
-- One row for the days from `first` to `last`.
WITH in_range AS MATERIALIZED (SELECT * FROM slots WHERE local_date BETWEEN %(first)s AND %(last)s),
     wanted AS (SELECT * FROM in_range WHERE %(schedule)s::text IS NULL OR schedule_id = %(schedule)s)
SELECT ARRAY(SELECT json_build_array(local_date, business_status, count(*))
               FROM wanted GROUP BY local_date, business_status) AS outcomes,
       ARRAY(SELECT slot_id FROM wanted
              ORDER BY occurrence_at, seq LIMIT %(limit)s OFFSET %(offset)s) AS slot_ids,
       ARRAY(SELECT DISTINCT schedule_id FROM in_range) AS schedules,
       ARRAY(SELECT json_build_array(schedule_id, occurrence_at)
               FROM wanted WHERE trigger = 'backfill') AS backfilled,
       -- Runs within one day are merged: a paused schedule leaves one for each fire.
       ARRAY(SELECT to_jsonb(m)
               FROM (SELECT schedule_id, why, cron, timezone, first_day, last_day,
                            min(first) AS first, max(last) AS last, sum(count) AS count
                       FROM missed_occurrences
                      WHERE daterange(first_day, last_day, '[]')
                            && daterange(%(first)s, %(last)s, '[]')
                        AND (%(schedule)s::text IS NULL OR schedule_id = %(schedule)s)
                      GROUP BY 1, 2, 3, 4, 5, 6, CASE WHEN first_day < last_day THEN seq END) m
              ORDER BY first) AS missed;

-- name: picks_since
SELECT work_id AS id, work_type AS type, author_id, locked_at AS at, slot_id, target_id
  FROM picks
 WHERE status = 'stored' AND locked_at > %(since)s
 ORDER BY locked_at DESC;

-- name: published
SELECT work_id
  FROM verdicts
 WHERE verdict = 'published' AND work_type = 'illustration' AND route = ANY (%(routes)s)
 GROUP BY work_id
 ORDER BY max(submitted_at) DESC, work_id DESC
 LIMIT %(limit)s;

-- name: hashes
SELECT seq, work_id, picture_hash FROM picture_hashes WHERE seq > %(after)s ORDER BY seq LIMIT %(limit)s;

-- name: scans_since
-- A refetch may search for other tags than its target's, so it says nothing of the supply.
SELECT slot_id, target_id, stage, at, day, counts
  FROM scans JOIN slots USING (slot_id)
 WHERE target_id = ANY (%(target_ids)s) AND at >= %(since)s AND kind NOT IN ('refetch', 'send')
 ORDER BY scans.seq;

-- name: acceptance
-- Verdicts by one `kind` of key: target, artist or tag. The most surely rejected come first. It
-- keeps the first `limit`, and of the next `more` those whose bound is under `low`.
-- Given a `start` and a `stop` from `counted_span`, it takes the tags' counts for that span, and
-- corrects them by the reviews in which the scope differs. That gives the same numbers.
-- The planner drops what the parameters rule out: each step costs 10 ms for 250,000 tags.
WITH reviews AS (
    SELECT id, target_id, author_id, tag_keys, verdict, confirmed_at,
           confirmed_at >= %(since)s
           AND (verdict IS NOT NULL OR route = ANY (%(followed)s))  -- only there is one pending
           AND (%(until)s::timestamptz IS NULL OR confirmed_at < %(until)s)
           AND (%(target)s::text IS NULL OR target_id = %(target)s)
           AND (%(route)s::text IS NULL OR route = %(route)s) AS is_wanted,
           %(start)s::timestamptz IS NOT NULL AND verdict IS NOT NULL
           AND confirmed_at >= %(start)s AND confirmed_at < %(stop)s AS is_counted
      FROM works
     WHERE (review_id IS NOT NULL OR verdict IS NOT NULL)  -- as in the index that covers this
       AND confirmed_at >= least(%(since)s, %(start)s)
), uncounted AS NOT MATERIALIZED (
    SELECT id, target_id, author_id, tag_keys,
           CASE verdict WHEN 'published' THEN sign END AS published,
           CASE verdict WHEN 'rejected' THEN sign END AS rejected,
           CASE verdict WHEN 'refetched' THEN sign END AS refetched,
           CASE verdict WHEN 'expired' THEN sign END AS expired,
           CASE verdict WHEN 'given_up' THEN sign END AS given_up,
           (verdict IS NULL)::int AS pending
      FROM (SELECT *, CASE WHEN is_counted THEN -1 ELSE 1 END AS sign FROM reviews) signed
     WHERE is_wanted <> is_counted
     ORDER BY confirmed_at  -- or the planner would read the table, at six times the index's size
    OFFSET 0  -- so that these are worked out once for a review, and not for each of its tags
), terms AS (
    SELECT CASE %(kind)s WHEN 'artist' THEN author_id ELSE hashtextextended(target_id, 0) END
           AS key, id, published, rejected, refetched, expired, given_up, pending
      FROM uncounted WHERE %(kind)s = 'target' OR %(kind)s = 'artist' AND author_id <> 0
    UNION ALL
    SELECT unnest(tag_keys), id, published, rejected, refetched, expired, given_up, pending
      FROM uncounted WHERE %(kind)s = 'tag'
    UNION ALL
    SELECT key, latest, published, rejected, refetched, expired, given_up, 0
      FROM tag_counts WHERE since = %(start)s
    UNION ALL
    SELECT key, latest, -published, -rejected, -refetched, -expired, -given_up, 0
      FROM tag_counts WHERE since = %(stop)s
), counted AS (
    SELECT key, max(id) AS latest, coalesce(sum(published), 0) AS published,
           coalesce(sum(rejected), 0) AS rejected, coalesce(sum(refetched), 0) AS refetched,
           coalesce(sum(expired), 0) AS expired, coalesce(sum(given_up), 0) AS given_up,
           sum(pending) AS pending
      FROM terms
     GROUP BY key
), worst AS (
    -- The upper end of the 95%% Wilson score interval of the acceptance.
    SELECT *, CASE WHEN p = n THEN 1
                   ELSE (p + z * z / 2 + z * sqrt(p * (n - p) / n + z * z / 4)) / (n + z * z)
              END AS upper_bound
      FROM (SELECT *, (published + rejected + refetched)::float8 AS n, published::float8 AS p,
                   published + rejected + refetched + expired + given_up + pending AS total,
                   1.96::float8 AS z
              FROM counted) c
     WHERE total > 0
     ORDER BY upper_bound, total DESC, key
     LIMIT least(%(limit)s::bigint, 1e18) + %(more)s  -- the sum must be a bigint too
)
SELECT key, upper_bound, published, rejected, refetched, expired, given_up, pending,
       (SELECT CASE %(kind)s WHEN 'tag' THEN tags[array_position(tag_keys, key)]
                             WHEN 'artist' THEN author ELSE target_id END
          FROM works WHERE id = latest) AS name
  FROM (SELECT *, row_number() OVER (ORDER BY upper_bound, total DESC, key) AS place FROM worst) w
 WHERE upper_bound < %(low)s OR (place > %(limit)s::bigint) IS NOT TRUE
 ORDER BY upper_bound, total DESC, CASE WHEN %(kind)s <> 'target' THEN key END, name;

-- name: counted_span
-- Finds the quarters of `tag_counts` that are nearest to a scope of `acceptance`, if starting
-- from them spares a tenth of all verdicts. A sample of about 1 MB is enough to tell.
WITH quarters AS (
    SELECT generate_series(min(since), max(since) + '3 months', '3 months') AS at FROM tag_counts
), span AS MATERIALIZED (
    SELECT (SELECT at FROM quarters
             ORDER BY abs(extract(epoch FROM at - %(since)s)) LIMIT 1) AS start,
           (SELECT at FROM quarters
             ORDER BY abs(extract(epoch FROM at - %(until)s::timestamptz)), at DESC LIMIT 1) AS stop
), sample AS (
    SELECT start, stop, confirmed_at >= start AND confirmed_at < stop AS is_counted,
           confirmed_at >= %(since)s
           AND (%(until)s::timestamptz IS NULL OR confirmed_at < %(until)s)
           AND (%(target)s::text IS NULL OR target_id = %(target)s)
           AND (%(route)s::text IS NULL OR route = %(route)s) AS is_wanted
      FROM span,
           works TABLESAMPLE SYSTEM (1e8 / greatest(pg_relation_size('works'), 1e6)) REPEATABLE (0)
     WHERE verdict IS NOT NULL
)
SELECT start, stop
  FROM sample
 GROUP BY start, stop
HAVING avg(is_wanted::int - (is_wanted <> is_counted)::int) > 0.1;

-- name: count_tags
-- Adds the verdicts on these works, or on all, to `tag_counts`. A work gets only one.
INSERT INTO tag_counts AS c
SELECT key, max(id),
       count(*) FILTER (WHERE verdict = 'published'), count(*) FILTER (WHERE verdict = 'rejected'),
       count(*) FILTER (WHERE verdict = 'refetched'), count(*) FILTER (WHERE verdict = 'expired'),
       count(*) FILTER (WHERE verdict = 'given_up'), since
  FROM works, unnest(tag_keys) key,
       generate_series((SELECT date_trunc('year', time) FROM events WHERE seq = 1),
                       confirmed_at, '3 months') since
 WHERE verdict IS NOT NULL AND (%(subjects)s::text[] IS NULL OR subject = ANY (%(subjects)s))
 GROUP BY since, key
    ON CONFLICT (since, key) DO UPDATE
   SET latest = greatest(c.latest, excluded.latest),
       published = c.published + excluded.published, rejected = c.rejected + excluded.rejected,
       refetched = c.refetched + excluded.refetched, expired = c.expired + excluded.expired,
       given_up = c.given_up + excluded.given_up;

-- name: works
-- Newest first. A confirmed work awaits a verdict only on a route that follows reviews.
SELECT id, work_type, work_id, title, author, author_id, r18, route, slot_id, target_id, sent_at,
       status, review_id, standing AS verdict, verdict_at,
       (SELECT true FROM thumbnails t
         WHERE (t.work_type, t.work_id) = (w.work_type, w.work_id)) IS NOT NULL AS has_thumbnail
  FROM (SELECT *, coalesce(verdict, CASE WHEN status = 'confirmed' AND review_id IS NOT NULL
                                          AND route = ANY (%(followed)s) THEN 'pending' END) AS standing
          FROM works) w
 WHERE (%(before)s::bigint IS NULL OR id < %(before)s)
   AND (%(with_discarded)s OR status <> 'discarded')
   AND (%(since)s::timestamptz IS NULL OR sent_at >= %(since)s)
   AND (%(until)s::timestamptz IS NULL OR sent_at < %(until)s)
   AND (%(target)s::text IS NULL OR target_id = %(target)s)
   AND (%(route)s::text IS NULL OR route = %(route)s)
   AND (%(verdict)s::text IS NULL OR standing = %(verdict)s)
   AND (%(slot_ids)s::text[] IS NULL OR slot_id = ANY (%(slot_ids)s))
   AND (%(artist_id)s::bigint IS NULL OR author_id = %(artist_id)s)
   AND (%(artist_name)s::text IS NULL OR strpos(author_key, %(artist_name)s) > 0)
   AND (%(work_type)s::text IS NULL OR work_type = %(work_type)s)
   AND (%(ids)s::bigint[] IS NULL OR work_id = ANY (%(ids)s))
   AND (%(sought_artist)s::bigint IS NULL OR author_id = %(sought_artist)s)
   AND (%(patterns)s::text[] IS NULL
        OR %(any_id)s::bigint IN (work_id, author_id)
        OR title_key || ' ' || author_key LIKE ALL (%(patterns)s))
   -- A later import of a work replaces an earlier one.
   AND (status <> 'imported'
        OR id = (SELECT max(id) FROM works again WHERE again.subject = w.subject))
 ORDER BY id DESC
 LIMIT %(limit)s;

-- name: encounters
-- The cells that picked a work, and for each type the latest `most` that only listed it.
WITH met AS (
    SELECT work_type, slot_id, target_id, bool_or(is_pick) AS is_pick, max(seq) AS seq
      FROM (SELECT work_type, slot_id, target_id, true AS is_pick, 0 AS seq
              FROM picks WHERE work_id = %(work_id)s
            UNION ALL
            SELECT work_type, slot_id, target_id, false, seq
              FROM listings WHERE %(work_id)s::bigint = ANY (work_ids)) each_time
     GROUP BY 1, 2, 3
)
SELECT work_type, slot_id, target_id, total
  FROM (SELECT *, count(*) OVER (PARTITION BY work_type) AS total,
               row_number() OVER (PARTITION BY work_type, is_pick ORDER BY seq DESC) AS age
          FROM met) numbered
 WHERE is_pick OR age <= %(most)s;

-- name: thumbnail
SELECT jpeg FROM thumbnails WHERE (work_type, work_id) = (%(work_type)s, %(work_id)s);

-- name: waiting_for_budget
SELECT slot_id, schedule_id, opened_at, count(*) OVER () AS total
  FROM slots
 WHERE slot_id = ANY (ARRAY(SELECT slot_id FROM cells WHERE budget_due_at IS NOT NULL))
 ORDER BY seq LIMIT %(limit)s;

-- name: requests_of_slots
-- A finished slot's requests, on the day in Japan on which it began.
SELECT (started_at AT TIME ZONE INTERVAL '9 hours')::date AS day, sum(pixiv_requests)::int AS requests
  FROM slots
 WHERE started_at >= %(first)s::timestamp AT TIME ZONE INTERVAL '9 hours'
   AND started_at < %(before)s::timestamp AT TIME ZONE INTERVAL '9 hours'
   AND pixiv_requests > 0
 GROUP BY 1;
