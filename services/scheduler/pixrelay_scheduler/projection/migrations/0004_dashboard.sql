-- A run of missed fires may span days. Its rule lets the calendar put each fire on its own day.
ALTER TABLE missed_occurrences
    ADD cron      text,
    ADD timezone  text,
    ADD first_day date,  -- in that zone, like a slot's local_date
    ADD last_day  date;
UPDATE missed_occurrences m
   SET (cron, timezone) = (SELECT data ->> 'cron', data ->> 'timezone'
                             FROM (SELECT convert_from(raw, 'UTF8')::json -> 'data' AS data
                                     FROM events
                                    WHERE seq = m.seq) event);
UPDATE missed_occurrences
   SET first_day = (first AT TIME ZONE timezone)::date,
       last_day = (last AT TIME ZONE timezone)::date;
CREATE INDEX missed_by_day ON missed_occurrences USING gist (daterange(first_day, last_day, '[]'));

-- Dead letters pile up, and must not lie in the way of the few deliveries that wait.
CREATE INDEX deliveries_waiting ON deliveries (id) WHERE status IN ('waiting', 'sending');
CREATE INDEX route_changes_by_lane ON route_changes (route, lane, seq);
