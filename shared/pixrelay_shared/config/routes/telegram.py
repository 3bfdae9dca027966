from typing import Annotated, ClassVar

from pixrelay_shared.config.problems import Findings
from pixrelay_shared.config.routes.base import BaseRoute, Capabilities
from pixrelay_shared.config.routes.telegram_channel import BOT_TOKEN
from pixrelay_shared.config.section import SECRET, Limit, NonNegative, Positive, Text, Url
from pixrelay_shared.events.values import Failure

ALTERNATIVES = (
    "To post with no review, give the route the type telegramChannel, with its publishChatId as "
    "chatId. To review first, run TelePost for that bot and give the route the type httpMultipart."
)


class TelegramRoute(BaseRoute, frozen=True, kw_only=True, tag="telegram"):
    """PixivFlow's route to its own review service. It loads, but nothing is sent to it."""

    deduplicates: ClassVar[bool] = True  # what is never sent cannot be repeated

    bot_id: Text
    bot_token: Annotated[str, BOT_TOKEN, SECRET]
    chat_id: Text
    publish_chat_id: Text
    control_plane_url: Url
    control_plane_token: Annotated[Text, SECRET]
    publish_thread_id: Limit = None
    caption: str | None = None
    review_id_prefix: str | None = None
    album: bool = True
    max_attempts: Positive = 3
    retry_delay_ms: NonNegative = 2000
    capabilities: Capabilities = Capabilities()

    @property
    def address(self) -> str:
        return self.control_plane_url

    def variables(self) -> list[str]:
        return []  # none is ever expanded

    def refusal(self, name: str) -> Failure:
        return Failure(
            "configuration_error",
            f'the route "{name}" has the type telegram, to which pixrelay does not send',
            ALTERNATIVES,
        )

    def advise(self, path: str, findings: Findings) -> None:
        instead = "use telegramChannel to post directly, or httpMultipart to review in TelePost"
        findings.warn(path, f"nothing is sent to a telegram route; {instead}")
