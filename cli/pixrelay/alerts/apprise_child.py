"""Runs Apprise in a process of its own, for `courier.py`.

It reads the URLs and perhaps a message as JSON, and prints for each URL null or what went wrong.
Apprise's own words can quote a URL, so they are only searched, and never passed on.
"""

import io
import json
import logging
import os
import re
import sys
from contextlib import redirect_stdout

import apprise

from pixrelay_shared.tls import AUTHORITY_VARIABLE, authority_file, bundle_with

_SYMPTOMS = {
    "CERTIFICATE_VERIFY_FAILED": "its certificate is not trusted; see SSL_CERT_FILE",
    r"error=(\d{3})\b": r"it answered \1",
    "ProxyError|SOCKS": "it cannot be reached through the proxy",
    "timed out": "it gave no answer in time",
    "Connection error|Socket Exception": "it cannot be reached",
}


def main() -> None:
    job = json.load(sys.stdin)
    if authorities := authority_file(os.environ):  # alone, it would replace the usual ones
        bundle = str(bundle_with(authorities))
        os.environ["REQUESTS_CA_BUNDLE"] = os.environ[AUTHORITY_VARIABLE] = bundle
    with redirect_stdout(sys.stderr):
        results = [_attempt(url, job["message"]) for url in job["urls"]]
    print(json.dumps(results))


def _attempt(url: str, message: dict[str, str] | None) -> str | None:
    logged = io.StringIO()
    logging.basicConfig(stream=logged, level=logging.DEBUG, force=True)
    services = apprise.Apprise()
    if not services.add(url):
        return "Apprise cannot use it: it knows no such service, or a part is missing or wrong"
    if len(services) > 1:
        return "it holds several URLs, and each needs an entry of its own"
    if message is None or services.notify(
        body=message["body"],
        title=message["title"],
        notify_type=getattr(apprise.NotifyType, message["type"].upper()),
        body_format=apprise.NotifyFormat.TEXT,
    ):
        return None
    # The debug lines also hold the message, which may describe other symptoms.
    complaints = "\n".join(re.findall("^(?:WARNING|ERROR|.*Exception).*", logged.getvalue(), re.M))
    for symptom, meaning in _SYMPTOMS.items():
        if found := re.search(symptom, complaints):
            return found.expand(meaning)
    return "it did not take the message"


if __name__ == "__main__":
    main()
