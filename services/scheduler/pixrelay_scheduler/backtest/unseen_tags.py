"""Finds the tags that a trial adds and no recorded work has, since those are usually mistyped."""

from pixrelay_scheduler.backtest.changes import Changes, Settings
from pixrelay_shared.config.problems import quoted
from pixrelay_shared.events.scan import CandidatesScanned
from pixrelay_shared.text import normalize, printable


class UnseenTags:
    """Starts with every added tag, and strikes out those of each scan."""

    def __init__(self, changes: Changes) -> None:
        self._left: dict[str, str] = {}
        for id, target in changes.today.targets_of(None).items():
            was = Settings(target, changes.today)
            had, tried = _tags(was), _tags(changes.applied(id, was) or was)
            self._left |= {key: tag for key, tag in tried.items() if key not in had}

    def read(self, scan: CandidatesScanned) -> None:
        if not self._left:
            return
        tags: set[str | None] = {tag for each in scan.candidates for tag in each.work.tags}
        if reading := scan.reading:
            tags.update(reading.translations.values(), *reading.own_translations.values())
        for tag in filter(None, tags):
            self._left.pop(normalize(tag), None)

    def notes(self) -> list[str]:
        if not self._left:
            return []
        names = printable(" or ".join(map(quoted, self._left.values())))
        return [
            f"No recorded candidate has the tag {names}. Check the spelling: tags are "
            "separated by commas, and written without the # that Pixiv shows."
        ]


def _tags(settings: Settings) -> dict[str, str]:
    """Return the tags that a cell filters or ranks by, under the form that is compared."""
    target, selection = settings.target, settings.target.candidate_selection
    blocked = *settings.config.blocklist.tags, *target.blocklist.tags
    named = *blocked, *selection.required_tags, *selection.preferred_tags
    return {normalize(tag): tag for tag in named}
