"""Has the model of the reviewers' taste read all verdicts, without holding a request up."""

from pixrelay_scheduler.projection.history import ProjectedHistory
from pixrelay_scheduler.selection.learning import Learner
from pixrelay_scheduler.web.long_work import LongWork, Progress, Unfinished
from pixrelay_shared.background import cancel
from pixrelay_shared.eventlog.log import EventLog


class FirstReading:
    """A process's first reading of the verdicts. Later ones read only what is new."""

    def __init__(self, history: ProjectedHistory, patience_s: float) -> None:
        self._history = history
        self._patience_s = patience_s
        self._work: LongWork[Learner] | None = None

    async def ensure_done(self, log: EventLog) -> None:
        """Start it if need be, and raise `Unfinished` unless it ends in a moment."""
        work = self._work = self._work or LongWork(self._history.learner())
        if not await work.ends_within(self._patience_s):
            raise Unfinished(Progress(self._history.learnt_through, await log.head()))
        try:
            work.result()
        except Exception:
            self._work = None  # the next request goes on from where it stopped
            raise

    async def stop(self) -> None:
        if self._work:
            await cancel(self._work.task)
