"""Learns from reviewers' verdicts which works they publish. It does no I/O and reads no clock.

Fold the verdicts into a `Taste` with `learn`, in the order of the log, and then ask it to `rank`.
docs/internals/ranking.md gives the method.
"""

from pixrelay_scheduler.selection.taste.features import Features, Outcome, Verdict, features_of
from pixrelay_scheduler.selection.taste.model import Taste
from pixrelay_scheduler.selection.taste.results import Kind, Learnt, Lesson, Ranked
from pixrelay_scheduler.selection.taste.track_record import Band, TrackRecord

__all__ = [
    "Band",
    "Features",
    "Kind",
    "Learnt",
    "Lesson",
    "Outcome",
    "Ranked",
    "Taste",
    "TrackRecord",
    "Verdict",
    "features_of",
]
