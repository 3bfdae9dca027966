def search(**keys):
    return {"type": "illustration", "tag": "猫"} | keys


def delivering(route=None, target=None):
    """A config with one target that delivers to the route `bot`, and that draws no warning."""
    bot = {"type": "httpMultipart", "url": "http://telepost.invalid/", "fields": {"tags": "猫"}}
    cached = search(storageMode="cache", delivery={"target": "bot"})
    return {
        "delivery": {"targets": {"bot": bot | (route or {})}},
        "targets": [cached | (target or {})],
    }
