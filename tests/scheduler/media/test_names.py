from datetime import datetime
from typing import get_args

import pytest

from pixrelay_scheduler.media.names import PREVIEW, file_name, folders, relative_path, sent_name
from pixrelay_scheduler.pixiv.models import Work
from pixrelay_shared.config.model import Organization

FOLDERS = {
    "flat": ".",
    "byAuthor": "A_B",
    "byTag": "空",
    "byAuthorAndTag": "A_B/空",
    "byDate": "2025-03",
    "byDay": "2025-03-09",
    "byDownloadDate": "2026-01",
    "byDownloadDay": "2026-01-05",
    "byDateAndAuthor": "2025-03/A_B",
    "byDayAndAuthor": "2025-03-09/A_B",
    "byDownloadDateAndAuthor": "2026-01/A_B",
    "byDownloadDayAndAuthor": "2026-01-05/A_B",
}


def folder(organization, author="A  B", base="illustrations"):
    created, downloaded = datetime(2025, 3, 9).astimezone(), datetime(2026, 1, 5).astimezone()
    work = Work(id=1, type="illustration", author=author, created=created)
    return str(folders(organization, work, base=base, label="空", downloaded=downloaded))


def test_every_organization_has_its_folders():
    assert {each: folder(each) for each in get_args(Organization)} == FOLDERS


def test_a_date_is_followed_by_the_type_unless_the_base_names_one():
    assert folder("byDateAndAuthor", base="art") == "2025-03/illustrations/A_B"
    assert folder("byAuthor", base="art") == "A_B"


@pytest.mark.parametrize(
    ("author", "name"),
    [
        ("..", "unknown"),
        ("", "unknown"),
        ("/etc/x", "etc_x"),
        ("a\\b\0", "a_b"),
        ("空" * 99, "空" * 76),
    ],
)
def test_an_author_is_one_folder_whatever_the_name(author, name):
    assert folder("byAuthor", author) == name


@pytest.mark.parametrize(
    ("name", "path"),
    [("images/1.jpg", "images/1.jpg"), ("/../a.jpg", "unknown/unknown/a.jpg"), ("..", "unknown")],
)
def test_a_kept_name_stays_beneath_its_directory(name, path):
    assert str(relative_path(name)) == path


@pytest.mark.parametrize("ending", ["_1.png", "_100.jpeg", "_ugoira.gif", ".txt"])
def test_only_the_title_is_cut(ending):
    kept = file_name(1, "🎨" * 99, ending)
    sent, preview = sent_name(kept), sent_name(kept + PREVIEW)

    assert 226 < len(kept.encode()) <= 230
    assert len(preview.encode()) < 200
    assert kept.endswith("🎨" + ending)
    assert sent.endswith("🎨" + ending)
    assert preview == sent + PREVIEW
