-- While a target waits for the daily budget of Pixiv requests: when that was due to be renewed.
ALTER TABLE cells ADD budget_due_at timestamptz;
CREATE INDEX cells_over_budget ON cells (slot_id) WHERE budget_due_at IS NOT NULL;
