"""The log as tables in PostgreSQL, which can be dropped and rebuilt.

Reports read them, and so do the reserve, cool-downs and the check for near-duplicates, which wait
until they have caught up. All else, such as the check that a work was sent, needs only the log.
"""
