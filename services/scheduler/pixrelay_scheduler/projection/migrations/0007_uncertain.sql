-- A dead letter that may have arrived, on a route that does not deduplicate.
ALTER TABLE deliveries ADD uncertain boolean NOT NULL DEFAULT false;
