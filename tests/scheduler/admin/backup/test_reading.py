"""A backup that cannot be opened is named, with the cause and the remedy."""

import errno
import os
from pathlib import Path

import pytest

from pixrelay_scheduler.admin.backup.reading import open_backup
from pixrelay_shared.errors import UsageError


class BehindAClosedDirectory(type(Path())):
    """Refuses even root, as a directory of another user's refuses everyone else."""

    def open(self, *_, **__):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))

    stat = open


@pytest.mark.parametrize(
    ("kind", "name", "cause", "remedy"),
    [
        (Path, "missing.zip", "No such file or directory", "Check the path"),
        (Path, "", "Is a directory", "Name one backup"),
        (BehindAClosedDirectory, "nightly.zip", "Permission denied", "enter its directory"),
    ],
)
def test_each_cause_has_its_own_remedy(tmp_path, kind, name, cause, remedy):
    path = kind(tmp_path, name)

    with pytest.raises(UsageError) as refusal, open_backup(path):
        pass

    assert refusal.value.problem == f"cannot read {path}: {cause}"
    assert remedy in refusal.value.remedy
