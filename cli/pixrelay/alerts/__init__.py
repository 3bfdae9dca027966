"""Tells an operator of faults through Apprise, and calls the heartbeat while there is none."""
