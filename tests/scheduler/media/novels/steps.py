"""What the tests of novels share."""

import json
from datetime import timedelta

from pixrelay_shared.events.request import DeliveryRequested
from pixrelay_shared.events.scan import CandidatesScanned
from tests.scheduler.media.novels.texts import CHINESE
from tests.support.world import TAG, target

ILLUSTRATED = f"{CHINESE}[uploadedimage:11]\n{CHINESE}[uploadedimage:12]"
ONE_STAGE = {"maxFallbackStages": 1}


def novels(**keys):
    return target(**{"id": "stories", "type": "novel"} | keys)


def add(world, text=CHINESE, days_ago=0, **details):
    """A novel that is listed after those added before it on its day."""
    age = timedelta(days=days_ago, minutes=len(world.pixiv.works(novels=True)) + 1)
    usual = {"tags": [TAG], "created": world.clock.now() - age}
    return world.pixiv.add_novel(text=text, **usual | details)


def texts_read(world):
    return [int(r.query["id"]) for r in world.pixiv.requests if r.path == "/webview/v2/novel"]


def files_fetched(world, path):
    return [request.path for request in world.pixiv.requests if path in request.path]


def candidate_of(world, work):
    """The first that a scan recorded."""
    scans = world.log.events(CandidatesScanned)
    return next(each for scan in scans for each in scan.candidates if each.work.id == work.id)


def parcel_of(world):
    return world.log.events(DeliveryRequested)[0].parcel


def assets_of(submission):
    assets = json.loads(submission.fields.get("media_assets", "[]"))
    return [(asset["asset_id"], asset["source_url"]) for asset in assets]
