"""The delivery service: sends what the scheduler requests and records each answer."""
