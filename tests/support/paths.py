"""Places that the tests read from."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
# Others' recordings and configs. Their licences keep them out of the repository.
OUTSIDE_DATA = ROOT.parent / "shared" / "data"
