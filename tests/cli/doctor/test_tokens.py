import json

import pytest

from pixrelay.doctor.local import check_config
from pixrelay.hosting.settings import PathOptions, load_settings


@pytest.mark.parametrize(
    ("admin", "read", "warnings"),
    [
        ("", "", ["PIXRELAY_ADMIN_TOKEN is not set"]),
        ("", "looks", []),
        ("acts", "looks", []),
        ("acts\nshared", "shared", ["PIXRELAY_READ_TOKEN is also an admin token"]),
    ],
)
def test_the_doctor_wants_a_token_and_no_reader_who_can_write(
    tmp_path, monkeypatch, admin, read, warnings
):
    path = tmp_path / "config.json"
    path.write_text(json.dumps({"targets": [{"type": "illustration", "tag": "風景"}]}))
    monkeypatch.setenv("PIXRELAY_ADMIN_TOKEN", admin)
    monkeypatch.setenv("PIXRELAY_READ_TOKEN", read)

    findings = check_config(load_settings(PathOptions(path))).findings

    said = [each.message.partition(",")[0] for each in findings]
    assert [each for each in said if each.startswith("PIXRELAY_")] == warnings
