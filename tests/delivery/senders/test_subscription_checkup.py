"""What `pixrelay doctor` says of a subscription."""

from datetime import UTC, datetime

import msgspec
import pytest

from pixrelay_delivery.senders.checkup import Checkup
from pixrelay_delivery.senders.subscriptions.sender import SubscriptionSender
from pixrelay_delivery.senders.transport import Transport
from pixrelay_shared.config import Subscription
from tests.delivery.bench import config_with
from tests.support.memory import memory_runtime
from tests.support.subscriber import SECRET, Subscriber


@pytest.mark.parametrize(
    ("secret", "statuses"),
    [(SECRET, ["ok", "unknown"]), ("whsec_c2hvcnQ=", ["warning", "ok", "unknown"])],
)
async def test_it_posts_nothing_shows_no_secret_and_warns_of_a_short_one(secret, statuses):
    setup, findings = memory_runtime(config_with(None)), []
    transport = Transport(setup)
    with Subscriber(lambda: datetime.now(UTC)) as subscriber:
        keys = subscriber.subscription(url=f"{subscriber.base_url}/hidden?hidden", secret=[secret])
        checkup = Checkup("crm", setup, transport, lambda *finding: findings.append(finding))

        await SubscriptionSender.examine(msgspec.convert(keys, Subscription), checkup)
        await transport.close()

    assert [status for status, _, _ in findings] == statuses
    assert [request.method for request in subscriber.requests] == ["HEAD"]
    assert "hidden" not in str(findings)
