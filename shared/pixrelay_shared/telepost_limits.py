"""What TelePost accepts in one submission. Selection avoids works that delivery would refuse."""

MAX_FILES = 100
MAX_FILE_BYTES = 50 * 1024 * 1024
MAX_REQUEST_BYTES = 500 * 1024 * 1024
