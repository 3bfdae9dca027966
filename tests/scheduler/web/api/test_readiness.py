import httpx

from tests.support.relay import Relay
from tests.support.waiting import wait_until


def test_both_services_are_ready_while_nats_answers(deployment, receiver, nats_url):
    def statuses(path):
        return [client.get(service.url + path).status_code for service in services]

    with Relay(nats_url) as relay, httpx.Client() as client:
        deployment.env["PIXRELAY_NATS_URL"] = relay.url
        deployment.configure(receiver.route())
        services = deployment.start_all("scheduler", "delivery")
        assert statuses("/ready") == [200, 200]

        relay.down()
        assert (statuses("/ready"), statuses("/health")) == ([503, 503], [200, 200])

        relay.up()
        wait_until(lambda: statuses("/ready") == [200, 200])
