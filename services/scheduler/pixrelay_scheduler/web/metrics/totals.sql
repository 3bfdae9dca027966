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
         GROUP BY route, lane, is_dead) t) AS unsettled;
