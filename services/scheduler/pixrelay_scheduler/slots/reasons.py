"""The meaning of each reason for a failure. TelePost's reviewers read the texts."""

from msgspec import Struct

from pixrelay_scheduler.slots.words import Words
from pixrelay_shared.events.values import Reason


class Meaning(Struct, frozen=True):
    """How a reason appears in notices, summaries and the jobs protocol."""

    stage: str
    protocol_code: str
    text: Words
    hint: Words
    retryable: bool = True


MEANINGS: dict[Reason, Meaning] = {
    "no_candidate": Meaning(
        "acquisition",
        "no_candidate",
        Words("没有找到候选作品", "no work was found"),
        Words(
            "可稍后重试，或放宽日期与标签范围。", "Try again later, or widen the dates and tags."
        ),
    ),
    "duplicate_exhausted": Meaning(
        "acquisition",
        "no_candidate",
        Words("候选作品都已投递过", "every work has been sent before"),
        Words("等待新作品，或扩大搜索范围。", "Wait for new works, or widen the search."),
    ),
    "filter_exhausted": Meaning(
        "acquisition",
        "no_candidate",
        Words("候选作品都不符合筛选条件", "no work passed the filters"),
        Words("请检查该目标的筛选条件。", "Check the target's filters."),
    ),
    "metadata_failed": Meaning(
        "acquisition",
        "source_error",
        Words("无法解析 Pixiv 的回复", "Pixiv's answer could not be read"),
        Words("请重试；若反复出现，请升级程序。", "Try again, and upgrade pixrelay if it recurs."),
    ),
    "remote_http_error": Meaning(
        "acquisition",
        "source_error",
        Words("Pixiv 返回了错误", "Pixiv answered with an error"),
        Words("通常是暂时的，请稍后重试。", "That usually passes, so try again later."),
    ),
    "rate_limited": Meaning(
        "acquisition",
        "quota_exceeded",
        Words("Pixiv 限制了请求频率", "Pixiv limited the rate of requests"),
        Words(
            "请稍后重试，并加大请求间隔。", "Try again later, and raise network.requestPacingMs."
        ),
    ),
    "budget_exhausted": Meaning(
        "acquisition",
        "quota_exceeded",
        Words("今日的 Pixiv 请求额度已用完", "the daily budget of Pixiv requests is used up"),
        Words(
            "额度恢复后会自动继续，也可调大 network.dailyRequestBudget。",
            "It goes on by itself, or at once if you raise network.dailyRequestBudget.",
        ),
    ),
    "auth_failed": Meaning(
        "acquisition",
        "auth_error",
        Words("Pixiv 登录已失效", "the Pixiv login is no longer valid"),
        Words("请更换 PIXIV_REFRESH_TOKEN。", "Replace PIXIV_REFRESH_TOKEN."),
        retryable=False,
    ),
    "download_timeout": Meaning(
        "download",
        "source_error",
        Words("下载超时", "a download timed out"),
        Words(
            "请检查网络，或调大 download.timeout。", "Check the network, or raise download.timeout."
        ),
    ),
    "download_failed": Meaning(
        "download",
        "source_error",
        Words("下载失败", "a download failed"),
        Words(
            "请检查到图片服务器的连接后重试。",
            "Check the connection to the image server, and try again.",
        ),
    ),
    "delivery_failed": Meaning(
        "delivery",
        "delivery_failed",
        Words("投递失败", "the delivery failed"),
        Words(
            "用 pixrelay deliveries 查看原因并重试。",
            "See the cause with pixrelay deliveries, and retry.",
        ),
    ),
    "telegram_failed": Meaning(
        "delivery",
        "delivery_failed",
        Words("Telegram 未能接收", "Telegram did not take it"),
        Words("请检查机器人在审核群中的权限。", "Check the bot's rights in the review chat."),
    ),
    "telepost_rejected": Meaning(
        "delivery",
        "delivery_rejected",
        Words("TelePost 拒绝了投稿", "TelePost refused the submission"),
        Words(
            "用 pixrelay deliveries 查看原因，修正后重试。",
            "See the cause with pixrelay deliveries, mend it, and retry.",
        ),
        retryable=False,
    ),
    "delivery_abandoned": Meaning(
        "delivery",
        "delivery_abandoned",
        Words("投递已放弃", "the delivery was given up"),
        Words("确认接收端可用后再重试。", "Retry once the receiver works."),
    ),
    "network_error": Meaning(
        "execution",
        "source_error",
        Words("网络或数据库不可用", "the network or the database is away"),
        Words("请检查网络、代理和数据库。", "Check the network, the proxy and the database."),
    ),
    "execution_timeout": Meaning(
        "execution",
        "deadline_exceeded",
        Words("运行超时", "the run timed out"),
        Words(
            "请检查网络，或调大计划的 timeout。",
            "Check the network, or raise the schedule's timeout.",
        ),
    ),
    "queued_too_long": Meaning(
        "execution",
        "queued_too_long",
        Words("排队时间过长", "it waited too long for its turn"),
        Words("请错开各计划的时间。", "Give the schedules different times."),
    ),
    "stalled_no_heartbeat": Meaning(
        "execution",
        "stalled_no_progress",
        Words("运行多次中断", "the run broke off several times"),
        Words(
            "请查看调度服务是否崩溃或内存不足。",
            "See whether the scheduler crashes or runs out of memory.",
        ),
    ),
    "internal_error": Meaning(
        "execution",
        "internal_error",
        Words("内部错误", "an internal error occurred"),
        Words("请查看调度服务的日志。", "Look at the scheduler's log."),
        retryable=False,
    ),
    "cancelled_by_consumer": Meaning(
        "execution",
        "cancelled_by_consumer",
        Words("任务已取消", "the job was cancelled"),
        Words("无需处理。", "Nothing needs doing."),
        retryable=False,
    ),
    "configuration_error": Meaning(
        "configuration",
        "internal_error",
        Words("配置有误", "the config is wrong"),
        Words("请运行 pixrelay config check。", "Run pixrelay config check."),
        retryable=False,
    ),
}


def is_retryable(reason: Reason) -> bool:
    return MEANINGS[reason].retryable
