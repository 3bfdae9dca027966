-- A work for a chat: the label of each of its messages, and how many of them have arrived.
ALTER TABLE deliveries
    ADD messages text[]  NOT NULL DEFAULT '{}',
    ADD posted   integer NOT NULL DEFAULT 0;
