"""A target that follows artists, through real processes."""

from datetime import UTC, datetime, timedelta

from tests.support.deployment import target


def test_a_new_work_is_reviewed_once_and_a_quiet_day_reads_as_healthy(deployment, pixiv, telepost):
    pixiv.add_illust(author_id=7, created=datetime.now(UTC) - timedelta(days=200))
    work = pixiv.add_illust(author_id=7)
    artists = {"mode": "artists", "userIds": ["pixiv.net/users/7", 8], "startDate": "YESTERDAY"}
    deployment.configure(telepost.route(), targets=[target(tag=None, **artists)])

    first = deployment.json("run")
    told = len(telepost.messages("review"))
    quiet = deployment.cli("run")

    assert [each["id"] for each in first["targets"][0]["works"]] == [work.id]
    assert (len(telepost.cards()), len(telepost.messages("review"))) == (1, told)
    assert quiet.returncode == 0
    for output in (quiet.stdout + quiet.stderr, deployment.cli("slots").stdout):
        assert "nothing new" in output
        assert "fail" not in output
