"""The delivery decider and store. They are shared so that the scheduler can retry and discard."""
