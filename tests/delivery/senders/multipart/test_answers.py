import pytest

from pixrelay_delivery.senders.multipart.answers import Classifier
from pixrelay_delivery.senders.replies import NoReply, Reply
from pixrelay_shared.config.routes.multipart import Ack
from pixrelay_shared.deliveries.results import (
    Blocked,
    Confirmed,
    Duplicate,
    Failed,
    Preparing,
    Rejected,
)
from pixrelay_shared.events.delivery import Answer
from tests.support import receiver
from tests.support.receiver import error, failure, ok

classifier = Classifier(Ack(), redact=str, token_remedy="Set BOT_TOKEN.")
TIMEOUT = NoReply("timeout", "no answer", connected=True)
REFUSED = NoReply("unreachable", "refused", connected=False)


def heard(reply):
    return Reply(reply.status, reply.body) if isinstance(reply, receiver.Reply) else reply


def submission(reply):
    return classifier.submission(heard(reply), "key")


def reuse(reason, status):
    return ok(business_status=reason, reuse_reason=reason, reused=True, status=status, review_id=7)


BAD_REQUESTS = [
    *("invalid_tags", "invalid_link", "missing_files", "too_many_files", "invalid_previews"),
    *("blocked_file_type", "invalid_media_asset", "invalid_refetch_provenance"),
    "invalid_multipart",
]


@pytest.mark.parametrize(
    ("reply", "meaning"),
    [
        (ok(201, business_status="accepted", status="pending_review", review_id=7), Confirmed),
        (reuse("idempotent_replay", "pending_review"), Confirmed),
        (reuse("idempotent_replay", "published"), Confirmed),
        (reuse("idempotent_replay", "preparing"), Preparing),
        (reuse("idempotent_replay", "failed"), Rejected),
        (reuse("duplicate_existing", "published"), Duplicate),
        (failure(503, "retryable_failure", reason="invalid gateway"), Failed),
        (failure(503, "recovery_in_progress", status="preparing", review_id=7), Failed),
        (TIMEOUT, Failed),
        (Reply(502, {"ok": False, "error": "bot unavailable"}), Failed),
        (failure(400, "permanent_failure", reason="timeout, retry later"), Rejected),
        (failure(400, "permanent_failure", status="failed", review_id=7), Rejected),
        *[(error(400, code), Rejected) for code in BAD_REQUESTS],
        (error(413, "file_too_large"), Rejected),
        (error(413, "request_too_large"), Rejected),
        (Reply(404), Rejected),
        (Reply(301), Rejected),
    ],
)
def test_each_answer_to_a_submission_has_its_meaning(reply, meaning):
    assert type(submission(reply)) is meaning


@pytest.mark.parametrize(
    ("reply", "cause", "remedy"),
    [
        (REFUSED, "not_ready", "Start the receiver"),
        (error(429, "rate_limited"), "rate_limited", "SUBMIT_LIMIT_PER_HOUR"),
        (error(401, "invalid_token"), "unauthorized", "BOT_TOKEN"),
        (error(403, "blocked"), "unauthorized", "BOT_TOKEN"),
        (error(409, "review_chat_not_configured"), "misconfigured", "REVIEW_CHAT_ID"),
        (error(503, "review_chat_not_configured"), "misconfigured", "REVIEW_CHAT_ID"),
    ],
)
def test_a_fault_of_the_route_blocks_with_a_remedy(reply, cause, remedy):
    for result in (submission(reply), classifier.notification(heard(reply))):
        assert result.cause == cause
        assert remedy in result.remedy


@pytest.mark.parametrize(
    "body",
    [None, "ok", [], {}, {"data": []}, {"ok": False, "data": {"review_id": 7, "delivered": True}}],
)
def test_a_2xx_without_the_envelope_confirms_nothing_and_may_have_arrived(body):
    for result in (submission(Reply(200, body)), classifier.notification(Reply(200, body))):
        assert isinstance(result, Failed)
        assert result.may_have_arrived


def test_only_a_refetch_that_is_over_is_final():
    assert submission(failure(400, "permanent_failure", reason="refetch attempt is failed")).final
    assert not submission(failure(400, "permanent_failure", reason="file is empty")).final


def test_the_code_the_reason_and_the_review_are_kept():
    refused = submission(error(400, "invalid_tags", "标签格式错误"))
    failed = submission(failure(400, "permanent_failure", reason="kicked", review_id=7))

    assert refused.answer == Answer(http_status=400, code="invalid_tags", message="标签格式错误")
    assert (failed.answer.message, failed.answer.remote_id) == ("kicked", "7")


def test_an_id_that_could_change_a_url_is_dropped():
    assert submission(ok(status="pending", review_id="../me")).answer.remote_id is None


@pytest.mark.parametrize(
    ("post", "meaning"),
    [
        ({"id": "a1", "state": "stored"}, Confirmed),
        ({"id": "a1", "state": "preparing"}, Preparing),
        ({"id": "a1", "again": True, "why": "duplicate_existing"}, Duplicate),
        ({"id": "a1", "again": True, "key": "api:42:key"}, Confirmed),
        ({"id": "a1", "again": True, "key": "another"}, Duplicate),
        ({"review_id": 7, "status": "pending_review"}, Failed),
    ],
)
def test_the_routes_ack_says_where_to_look(post, meaning):
    ack = Ack(
        data_path="result.post",
        id_field="id",
        status_field="state",
        reused_field="again",
        reason_field="why",
        key_field="key",
    )

    result = Classifier(ack, str).submission(Reply(200, {"result": {"post": post}}), "key")

    assert type(result) is meaning


@pytest.mark.parametrize(
    ("reply", "meaning"),
    [
        (ok(201, status="notified"), Confirmed),
        (ok(201, status="duplicate"), Confirmed),
        (ok(delivered=True, status="failed"), Confirmed),
        (ok(delivered=True, replayed=True), Confirmed),
        (ok(attempt_state="no_alternative", replayed=True), Confirmed),
        (ok(delivered=False), Failed),
        (error(502, "notification_failed"), Failed),
        (error(503, "notification_state_failed"), Failed),
        (error(503, "notification_pending"), Failed),
        (TIMEOUT, Failed),
        (error(404, "unknown_attempt"), Rejected),
        *[
            (error(400, code), Rejected)
            for code in ("missing_text", "missing_slot", "invalid_status", "invalid_disposition")
        ],
    ],
)
def test_each_answer_to_a_json_body_has_its_meaning(reply, meaning):
    assert type(classifier.notification(heard(reply))) is meaning


@pytest.mark.parametrize(
    ("reply", "meaning"),
    [
        *[
            (ok(status=status), Confirmed)
            for status in ("pending", "publishing", "published", "rejected", "superseded")
        ],
        (ok(status="preparing"), Preparing),
        (ok(status="failed"), type(None)),
        (error(404, "review_not_found"), type(None)),
        (Reply(200), Preparing),
        (Reply(502), Preparing),
        (error(401, "invalid_token"), Blocked),
        (REFUSED, Blocked),
    ],
)
def test_only_a_review_that_failed_or_is_gone_allows_a_resend(reply, meaning):
    assert type(classifier.review(heard(reply), "7")) is meaning
