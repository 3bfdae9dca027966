import pytest

from pixrelay_shared.config.routes import ROUTE_TYPES, upload_limits
from pixrelay_shared.config.routes.base import BaseRoute
from pixrelay_shared.config.routes.multipart import MultipartRoute
from pixrelay_shared.config.routes.webhook import WebhookRoute

TELEPOST = "http://telepost.invalid/api/v1/submissions"


def test_the_names_that_slots_store_are_still_types():
    assert {"httpMultipart", "webhook", "telegram"} <= ROUTE_TYPES.keys()


@pytest.mark.parametrize("route_type", ROUTE_TYPES.values())
def test_every_type_has_an_address(route_type):
    assert route_type.address is not BaseRoute.address


def test_a_type_must_say_that_it_deduplicates():
    assert BaseRoute().deduplicates is False
    assert WebhookRoute(url="").deduplicates is True
    assert WebhookRoute(url="", deduplicates=False).deduplicates is False


def test_variables_are_found_in_the_secret_keys_alone():
    route = MultipartRoute(
        url="${BASE}/a", headers={"Key": "${KEY} ${BASE}"}, fields={"note": "${TEXT}"}
    )

    assert route.variables() == ["BASE", "KEY"]
    assert route.urls() == {"url": "${BASE}/a"}


def test_a_route_takes_the_notifications_for_which_it_has_a_url():
    route = MultipartRoute(url=TELEPOST, schedule_outcome_url="${OUTCOMES}")
    kinds = ("notice", "summary", "verdict", "job_event")

    assert [kind for kind in kinds if route.takes(kind)] == ["summary"]


@pytest.mark.parametrize(
    ("route", "env", "takes"),
    [
        (MultipartRoute(url="${URL}"), {"URL": f"{TELEPOST}?a=b"}, False),
        (MultipartRoute(url="${URL}"), {"URL": "http://gallery.invalid/"}, True),
        (MultipartRoute(url="${URL}"), {}, True),
        (MultipartRoute(url="${URL}", archive_delivery="local-only"), {}, False),
        (WebhookRoute(url=TELEPOST), {}, True),
    ],
)
def test_an_archive_is_wanted_unless_it_is_known_not_to_be(route, env, takes):
    assert route.takes_archives(env) is takes


def test_one_route_with_limits_sets_them_for_the_work():
    assert upload_limits(["webhook", "of a newer version"]) is None
    assert upload_limits(["webhook", "httpMultipart", "httpMultipart"]) == MultipartRoute.limits
