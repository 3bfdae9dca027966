"""A subscriber on loopback, which checks each signature with the `standardwebhooks` package."""

from base64 import b64encode
from datetime import UTC, datetime

from standardwebhooks import Webhook

from tests.support.receiver import WEBHOOK, Receiver, Reply

SECRET = "whsec_" + b64encode(b"the subscriber's first secret").decode()
NEXT_SECRET = "whsec_" + b64encode(b"the subscriber's second secret").decode()


def is_signed(request, secret, now):
    """Check a signature by `now`, since the package's own `verify` knows only the real clock."""
    headers = request.headers
    signed_at = datetime.fromtimestamp(int(headers["webhook-timestamp"]), UTC)
    expected = Webhook(secret).sign(headers["webhook-id"], signed_at, request.body)
    is_fresh = abs((now - signed_at).total_seconds()) < 300
    return is_fresh and expected in headers["webhook-signature"].split(" ")


class Subscriber(Receiver):
    """Keeps in `taken` each post that is signed with `secret`, and answers 401 to any other."""

    def __init__(self, now):
        super().__init__()
        self.now, self.secret, self.taken = now, SECRET, []

    def subscription(self, **overrides):
        return {"id": "crm", "url": self.base_url + WEBHOOK, "secret": SECRET} | overrides

    def like_telepost(self, request):
        if request.method != "POST":
            return Reply(405)
        if not is_signed(request, self.secret, self.now()):
            return Reply(401, {"error": "no matching signature"})
        self.taken.append(request)
        return Reply(200)

    @property
    def ids(self):
        return [request.json["id"] for request in self.taken]
