"""Posts public events to subscribers, signed as Standard Webhooks specifies."""
