from pixrelay_shared.eventlog.records import Record


def unreadable_if_misplaced(record: Record) -> Record:
    return record
