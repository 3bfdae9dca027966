"""What a download needs to know about its purpose."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from datetime import datetime
from typing import ClassVar

from pixrelay_scheduler.media.thumbnails import Thumbnails
from pixrelay_scheduler.pixiv.session import PixivSession
from pixrelay_shared.config import Config, Target
from pixrelay_shared.config.routes import upload_limits
from pixrelay_shared.config.routes.base import UploadLimits
from pixrelay_shared.eventlog.clock import Clock
from pixrelay_shared.events.slot import CellPlan, SlotOpened
from pixrelay_shared.runtime import Runtime


@dataclass(frozen=True, kw_only=True)
class MediaContext(ABC):
    """What every download has. One that serves no cell goes to the download directory."""

    config: Config
    pixiv: PixivSession
    directory_setting: ClassVar[str] = "storage.downloadDirectory"
    """What an error tells the user to change."""

    @property
    @abstractmethod
    def clock(self) -> Clock: ...

    @property
    @abstractmethod
    def label(self) -> str:
        """What was looked for, as folders and metadata show it."""

    @property
    def began(self) -> datetime:
        return self.clock.now()

    @property
    def downloads_only(self) -> bool:
        return True

    @property
    def upload_limits(self) -> UploadLimits | None:
        return None


@dataclass(frozen=True, kw_only=True)
class DownloadContext(MediaContext):
    """One target in one slot, with the config as it was when the pass began."""

    slot: SlotOpened
    plan: CellPlan
    target: Target
    runtime: Runtime
    thumbnails: Thumbnails | None = None

    @property
    def clock(self) -> Clock:
        return self.runtime.clock

    @property
    def label(self) -> str:
        return self.target.label

    @property
    def began(self) -> datetime:
        return self.slot.at  # so that a resume after midnight finds its own files

    @property
    def downloads_only(self) -> bool:
        return not self.plan.routes

    @property
    def upload_limits(self) -> UploadLimits | None:
        return upload_limits(route.type for route in self.plan.routes)
