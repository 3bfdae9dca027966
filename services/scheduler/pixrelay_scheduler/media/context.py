"""What a download needs to know about the cell that it serves."""

from dataclasses import dataclass

from pixrelay_scheduler.pixiv.session import PixivSession
from pixrelay_shared.config import Config, Target
from pixrelay_shared.config.routes import upload_limits
from pixrelay_shared.config.routes.base import UploadLimits
from pixrelay_shared.events.slot import CellPlan, SlotOpened
from pixrelay_shared.runtime import Runtime


@dataclass(frozen=True, kw_only=True)
class DownloadContext:
    """One target in one slot, with the config as it was when the pass began."""

    slot: SlotOpened
    plan: CellPlan
    target: Target
    config: Config
    pixiv: PixivSession
    runtime: Runtime

    @property
    def downloads_only(self) -> bool:
        return not self.plan.routes

    @property
    def upload_limits(self) -> UploadLimits | None:
        return upload_limits(route.type for route in self.plan.routes)
