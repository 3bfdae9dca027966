from pixrelay_scheduler.selection.rules import combined as combined  # alias
