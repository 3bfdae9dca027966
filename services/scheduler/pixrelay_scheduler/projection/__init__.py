"""The log as tables in PostgreSQL. They inform people; no decision about sending rests on them."""
