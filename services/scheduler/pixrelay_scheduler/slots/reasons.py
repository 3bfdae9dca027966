"""The meaning of each reason for a failure. TelePost's reviewers read the texts in Chinese."""

from msgspec import Struct

from pixrelay_shared.events.values import Reason


class Meaning(Struct, frozen=True):
    """How a reason appears in notices, summaries and the jobs protocol."""

    stage: str
    protocol_code: str
    text: str
    hint: str
    retryable: bool = True


MEANINGS: dict[Reason, Meaning] = {
    "no_candidate": Meaning(
        "acquisition", "no_candidate", "没有找到候选作品", "可稍后重试，或放宽日期与标签范围。"
    ),
    "duplicate_exhausted": Meaning(
        "acquisition", "no_candidate", "候选作品都已投递过", "等待新作品，或扩大搜索范围。"
    ),
    "filter_exhausted": Meaning(
        "acquisition", "no_candidate", "候选作品都不符合筛选条件", "请检查该目标的筛选条件。"
    ),
    "metadata_failed": Meaning(
        "acquisition", "source_error", "无法解析 Pixiv 的回复", "请重试；若反复出现，请升级程序。"
    ),
    "remote_http_error": Meaning(
        "acquisition", "source_error", "Pixiv 返回了错误", "通常是暂时的，请稍后重试。"
    ),
    "rate_limited": Meaning(
        "acquisition", "quota_exceeded", "Pixiv 限制了请求频率", "请稍后重试，并加大请求间隔。"
    ),
    "auth_failed": Meaning(
        "acquisition",
        "auth_error",
        "Pixiv 登录已失效",
        "请更换 PIXIV_REFRESH_TOKEN 并重启调度服务。",
        retryable=False,
    ),
    "download_timeout": Meaning(
        "download", "source_error", "下载超时", "请检查网络，或调大 download.timeout。"
    ),
    "download_failed": Meaning(
        "download", "source_error", "下载失败", "请检查到图片服务器的连接后重试。"
    ),
    "delivery_failed": Meaning(
        "delivery", "delivery_failed", "投递失败", "用 pixrelay deliveries 查看原因并重试。"
    ),
    "telegram_failed": Meaning(
        "delivery", "delivery_failed", "Telegram 未能接收", "请检查机器人在审核群中的权限。"
    ),
    "telepost_rejected": Meaning(
        "delivery",
        "delivery_rejected",
        "TelePost 拒绝了投稿",
        "用 pixrelay deliveries 查看原因，修正后重试。",
        retryable=False,
    ),
    "delivery_abandoned": Meaning(
        "delivery", "delivery_abandoned", "投递已放弃", "确认接收端可用后再重试。"
    ),
    "network_error": Meaning(
        "execution", "source_error", "网络或数据库不可用", "请检查网络、代理和数据库。"
    ),
    "execution_timeout": Meaning(
        "execution", "deadline_exceeded", "运行超时", "请检查网络，或调大计划的 timeout。"
    ),
    "queued_too_long": Meaning(
        "execution", "queued_too_long", "排队时间过长", "请错开各计划的时间。"
    ),
    "stalled_no_heartbeat": Meaning(
        "execution", "stalled_no_progress", "运行多次中断", "请查看调度服务是否崩溃或内存不足。"
    ),
    "internal_error": Meaning(
        "execution", "internal_error", "内部错误", "请查看调度服务的日志。", retryable=False
    ),
    "cancelled_by_consumer": Meaning(
        "execution", "cancelled_by_consumer", "任务已取消", "无需处理。", retryable=False
    ),
    "configuration_error": Meaning(
        "configuration",
        "internal_error",
        "配置有误",
        "请运行 pixrelay config check。",
        retryable=False,
    ),
}


def is_retryable(reason: Reason) -> bool:
    return MEANINGS[reason].retryable
