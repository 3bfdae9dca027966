-- All that the report of acceptance reads of a review. It is a sixth of the table's size.
CREATE INDEX works_in_review ON works (confirmed_at)
    INCLUDE (id, route, target_id, author_id, verdict, tag_keys)
    WHERE review_id IS NOT NULL OR verdict IS NOT NULL;
