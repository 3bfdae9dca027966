from pixrelay_scheduler.selection.history import PastPick, SelectionHistory
from pixrelay_scheduler.selection.history import ReserveRecord as Sighting
from pixrelay_scheduler.selection.scan import ScanResult
from pixrelay_scheduler.selection.selector import Selector
from pixrelay_scheduler.system_errors.skips import Skip

__all__ = ["PastPick", "ScanResult", "SelectionHistory", "Selector", "Sighting", "Skip"]  # aliases
