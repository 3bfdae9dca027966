"""What TelePost accepts, and how its API is recognised."""

import re

MAX_KEY_LENGTH = 240
MAX_FILES = 100
MAX_FILE_BYTES = 50 * 1024 * 1024
MAX_REQUEST_BYTES = 500 * 1024 * 1024
MAX_OUTCOME_TARGETS = 20
# TelePost puts the id in a button, and Telegram limits a button's data.
MAX_TARGET_ID_BYTES = 42

# A URL with such a path is taken to be TelePost's. The group is the root of its API.
API_PATH = re.compile(
    r"(.*/api/(?:[^/]+/)?v1)/(?:submissions|notifications|(?:schedule|refetch)/outcomes)/?"
)

# The fields by which a review is found without its id, and the length at which each is cut.
REVIEW_MARKS = {"link": None, "source_ref": 160, "target_id": 120}
