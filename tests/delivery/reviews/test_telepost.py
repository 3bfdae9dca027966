"""A rejection in the real TelePost, and what real processes make of it."""

from io import BytesIO

from PIL import Image

from pixrelay_shared.events.outcome import DeliveryOutcome, ReviewOutcome
from tests.support.waiting import wait_until


def recompressed(page):
    picture, copy = Image.open(BytesIO(page)).convert("RGB"), BytesIO()
    picture.resize((picture.width * 3 // 4, picture.height * 3 // 4)).save(copy, "JPEG", quality=70)
    return copy.getvalue()


def test_a_rejected_work_shows_in_stats_and_its_copy_is_skipped(deployment, pixiv, telepost):
    other, original = pixiv.add_illust(), pixiv.add_illust()
    deployment.configure(
        telepost.route(followReviews={"enabled": True}),
        nearDuplicates={"enabled": True},
    )
    deployment.start("delivery")
    assert deployment.json("run")["targets"][0]["works"][0]["id"] == original.id
    sent = deployment.wait_for(DeliveryOutcome)

    wait_until(telepost.cards)
    telepost.press("reject", review_id=int(sent.remote_id))
    verdict = deployment.wait_for(ReviewOutcome)
    assert (verdict.work.id, verdict.verdict) == (original.id, "rejected")

    copy = pixiv.add_illust(page_bytes=recompressed(original.page()), extension="jpg")
    second = deployment.json("run")
    assert [each["id"] for each in second["targets"][0]["works"]] == [other.id]
    explained = deployment.cli("explain", second["slot_id"], copy.id)
    assert f"looks like {original.id}" in explained.stdout

    [tally] = deployment.json("stats")["targets"]
    assert (tally["published"], tally["rejected"], tally["pending"]) == (0, 1, 1)
    assert "0 of 1" in deployment.cli("stats", "--target", "landscape").stdout
    verified = deployment.cli("replay", "--verify")
    assert verified.returncode == 0, verified.stdout + verified.stderr
