-- The filters of the lists, each with the key by which its list is paged.
CREATE INDEX events_by_type ON events (type, seq);
CREATE INDEX slots_by_status ON slots (status, seq);
CREATE INDEX slots_by_occurrence ON slots (occurrence_at);
CREATE INDEX deliveries_by_route ON deliveries (route, id);
CREATE INDEX deliveries_by_status ON deliveries (status, id);
CREATE INDEX errors_by_type ON errors (error_type, id);
CREATE INDEX errors_by_stage ON errors (stage, id);
CREATE INDEX errors_by_bot ON errors (bot_id, id);
CREATE INDEX errors_by_time ON errors (created_at);
CREATE INDEX works_by_target ON works (target_id, id);
CREATE INDEX works_by_route ON works (route, id);
CREATE INDEX works_by_artist ON works (author_id, id);
CREATE INDEX works_by_time ON works (sent_at);
