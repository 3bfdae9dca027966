import pytest

from tests.support.alerts import FILE, RULES, assert_firing, promtool

DELIVERY = 'pixrelay_build_info{component="delivery"}'
RUNNING = {'pixrelay_build_info{component="scheduler"}': 1, DELIVERY: 1}
# The series, its good and its bad value, and the minutes until the alert fires.
CASES = {
    "PixrelaySlotMissed": ('schedule_overdue_seconds{missing="slot"}', 0, 30, 15),
    "PixrelaySlotUnfinished": ('schedule_overdue_seconds{missing="outcome"}', 0, 30, 120),
    "PixrelayMissRecorded": ("last_miss_timestamp_seconds", 0, 1, 0),
    "PixrelayScheduleStopped": ('schedule_stopped{limit="max_consecutive_failures"}', 0, 1, 0),
    "PixrelayDeadLetter": ("dead_letters", 0, 1, 0),
    "PixrelayRoutePaused": ("route_paused", 0, 1, 15),
    "PixrelayProjectionLag": ("projection_lag_events", 0, 1, 10),
    "PixrelayPostgresDown": ("postgres_up", 1, 0, 5),
    "PixrelayNatsDown": ("nats_up", 1, 0, 2),
    "PixrelayConsumerStopped": ("consumer_up", 1, 0, 5),
    "PixrelayUnreadableEvent": ("unreadable_events", 0, 1, 0),
    "PixrelayAppendFailing": ("append_failing", 0, 1, 5),
    "PixrelayBudgetExhausted": ("pixiv_budget_exhausted", 0, 1, 0),
    "PixrelayReloadRefused": ("config_reload_refused", 0, 1, 5),
}
HEALTHY = RUNNING | {f"pixrelay_{name}": good for name, good, _, _ in CASES.values()}


def test_the_rules_are_valid_and_each_has_a_test():
    assert RULES.keys() == {*CASES, "PixrelayServiceAbsent", "PixrelayConfigsDiffer"} | {
        "PixrelayBackupStale",
        "PixrelayBackupMissing",
    }
    promtool("check", "rules", FILE)


def test_a_healthy_deployment_raises_nothing(tmp_path):
    assert_firing(tmp_path, HEALTHY, minutes=180, alerts=[])


@pytest.mark.parametrize("alert", CASES)
def test_a_fault_raises_its_alert_once_it_has_lasted(tmp_path, alert):
    name, _, bad, minutes = CASES[alert]
    series = HEALTHY | {f"pixrelay_{name}": bad}

    assert_firing(tmp_path, series, minutes=max(minutes, 1), alerts=[alert])
    if minutes:
        assert_firing(tmp_path, series, minutes=minutes - 1, alerts=[])


def test_a_recorded_miss_is_forgotten_after_an_hour(tmp_path):
    series = HEALTHY | {"pixrelay_last_miss_timestamp_seconds": 1}

    assert_firing(tmp_path, series, minutes=61, alerts=[])


@pytest.mark.parametrize(
    ("other", "minutes", "alerts"),
    [("b", 15, ["PixrelayConfigsDiffer"]), ("b", 14, []), ("a", 15, [])],
)
def test_two_configs_are_noticed_once_a_rollout_would_be_over(tmp_path, other, minutes, alerts):
    series = HEALTHY | {
        'pixrelay_config_info{digest="a",instance="one"}': 1,
        f'pixrelay_config_info{{digest="{other}",instance="two"}}': 1,
    }

    assert_firing(tmp_path, series, minutes=minutes, alerts=alerts)


def test_one_absent_service_is_noticed(tmp_path):
    series = {name: value for name, value in HEALTHY.items() if name != DELIVERY}

    assert_firing(tmp_path, series, minutes=5, alerts=["PixrelayServiceAbsent"])


@pytest.mark.parametrize(
    ("last_backup", "minutes", "alerts"),
    [
        (60, 36 * 60, []),
        (60, 36 * 60 + 2, ["PixrelayBackupStale"]),
        (0, 36 * 60 - 1, []),
        (0, 36 * 60 + 2, ["PixrelayBackupMissing"]),
    ],
)
def test_a_day_and_a_half_with_no_backup_is_noticed(tmp_path, last_backup, minutes, alerts):
    series = RUNNING | {"pixrelay_last_backup_timestamp_seconds": last_backup}

    assert_firing(tmp_path, series, minutes=minutes, alerts=alerts)
