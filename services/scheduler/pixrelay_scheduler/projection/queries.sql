-- name: slots
-- Newest first, each with its cells.
SELECT s.slot_id, s.schedule_id, s.kind, s.trigger, s.name, s.occurrence_at, s.opened_at,
       s.started_at, s.finished_at, s.status, s.business_status, s.pixiv_requests,
       (SELECT coalesce(jsonb_agg(to_jsonb(c) - 'slot_id' - 'position' ORDER BY c.position), '[]')
          FROM cells c
         WHERE c.slot_id = s.slot_id) AS cells
  FROM slots s
 WHERE (%(schedule)s::text IS NULL OR s.schedule_id = %(schedule)s)
   AND (%(status)s::text IS NULL OR s.status = %(status)s)
 ORDER BY s.seq DESC
 LIMIT %(limit)s;

-- name: deliveries
SELECT id, route, lane, slot_id, target_id, item, work_id, title, idempotency_key, status,
       attempts, requested_at, retry_at, settled_at, http_status, code, message, remedy, remote_id
  FROM deliveries
 WHERE (%(route)s::text IS NULL OR route = %(route)s)
   AND (%(status)s::text IS NULL OR status = %(status)s)
   AND (%(slot)s::text IS NULL OR slot_id = %(slot)s)
 ORDER BY id DESC
 LIMIT %(limit)s;

-- name: paused_routes
SELECT route, lane, cause, problem, remedy, at AS since
  FROM (SELECT DISTINCT ON (route, lane) * FROM route_changes ORDER BY route, lane, seq DESC) latest
 WHERE paused;

-- name: reserve
-- Each banked work as it was last seen. One fate other than these two retires it for good.
SELECT work_id AS id, work_type AS type, title, author, author_id, tags, created, bookmarks, views,
       published, sightings
  FROM sightings
  JOIN (SELECT work_id, max(seq) AS seq, count(DISTINCT slot_id) FILTER (WHERE listed) AS sightings
          FROM sightings
         WHERE (target_id, topic, work_type) = (%(target_id)s, %(topic)s, %(work_type)s)
           AND published >= %(since)s
         GROUP BY work_id
        HAVING bool_and(fate IN ('passed_over', 'unavailable'))) pending USING (work_id, seq)
 ORDER BY work_id;

-- name: missed
SELECT schedule_id, sum(count)::int AS missed FROM missed_occurrences GROUP BY schedule_id;

-- name: errors
SELECT *, slot_id AS trace_id
  FROM errors
 WHERE (%(error_type)s::text IS NULL OR error_type = %(error_type)s)
   AND (%(bot_id)s::text IS NULL OR bot_id = %(bot_id)s)
   AND (%(stage)s::text IS NULL OR stage = %(stage)s)
   AND (%(resolved)s::boolean IS NULL OR (resolved_at IS NOT NULL) = %(resolved)s)
   AND (%(since)s::timestamptz IS NULL OR created_at >= %(since)s)
   AND (%(until)s::timestamptz IS NULL OR created_at <= %(until)s)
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
