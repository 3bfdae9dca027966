"""The log, the file store and the consumers, on NATS JetStream."""
