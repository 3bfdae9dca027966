-- All that a scrape needs of the tables, in one snapshot. Of `events` it reads only single rows.
SELECT
    (SELECT seq FROM checkpoint) AS position,
    (SELECT count(*) FROM events WHERE NOT readable) AS unreadable,
    (SELECT coalesce(json_agg(t), '[]') FROM (
        SELECT schedule_id AS schedule, business_status AS outcome, count(*) AS count,
               coalesce(sum(pixiv_requests), 0) AS pixiv_requests,
               extract(epoch FROM max(finished_at)) AS newest
          FROM slots
         WHERE business_status IS NOT NULL
         GROUP BY schedule_id, business_status) t) AS slots,
    (SELECT coalesce(json_agg(t), '[]') FROM (
        SELECT schedule_id AS schedule, why, count,
               (SELECT extract(epoch FROM time) FROM events WHERE seq = m.newest) AS newest
          FROM (SELECT schedule_id, why, sum(count) AS count, max(seq) AS newest
                  FROM missed_occurrences
                 GROUP BY schedule_id, why) m) t) AS misses,
    (SELECT coalesce(json_agg(t), '[]') FROM (
        SELECT route, lane, status = 'dead' AS is_dead, count(*) AS count,
               extract(epoch FROM min(requested_at)) AS oldest
          FROM deliveries
         WHERE status IN ('waiting', 'sending', 'dead')
         GROUP BY route, lane, is_dead) t) AS unsettled,
    -- A bucket's number is that of the bounds below the duration. A bound itself is in its bucket,
    -- whereas width_bucket counts it to the next, hence the microsecond.
    (SELECT coalesce(json_agg(t), '[]') FROM (
        SELECT ARRAY[schedule_id] AS labels, count(*) AS count, sum(seconds) AS seconds,
               width_bucket(seconds - 1e-6, %(slot_bounds)s::float8[]) AS bucket
          FROM (SELECT schedule_id,
                       greatest(date_part('epoch', finished_at - opened_at), 0) AS seconds
                  FROM slots
                 WHERE business_status IS NOT NULL) s
         GROUP BY schedule_id, bucket) t) AS slot_durations,
    (SELECT coalesce(json_agg(t), '[]') FROM (
        SELECT ARRAY[route, lane] AS labels, count(*) AS count, sum(seconds) AS seconds,
               width_bucket(seconds - 1e-6, %(delivery_bounds)s::float8[]) AS bucket
          FROM (SELECT route, lane,
                       greatest(date_part('epoch', settled_at - requested_at), 0) AS seconds
                  FROM deliveries
                 WHERE status IN ('confirmed', 'duplicate')) d
         GROUP BY route, lane, bucket) t) AS delivery_durations;
