"""How far a work of several messages has come, and how to say that. No I/O."""

from msgspec import Struct
from msgspec.structs import replace

from pixrelay_shared.events.delivery import Message


class Progress(Struct, frozen=True):
    """A work's planned messages, and the ids of those that have arrived, which are the first."""

    route_type: str
    messages: tuple[Message, ...]
    posted: tuple[tuple[str, ...], ...] = ()

    @property
    def number(self) -> int:
        """The number of the first message that is not known to have arrived, from 1."""
        return len(self.posted) + 1

    @property
    def next(self) -> Message:
        return self.messages[len(self.posted)]

    @property
    def is_at_last(self) -> bool:
        return self.number == len(self.messages)

    @property
    def has_vouched(self) -> bool:
        """Whether a message counts as arrived on an operator's word, which gives it no ids."""
        return () in self.posted

    def with_posted(self, ids: tuple[str, ...]) -> "Progress":
        return replace(self, posted=(*self.posted, ids))

    def account(self, *, in_doubt: bool) -> str:
        """Say what is known, as in `message 1 arrived, messages 2 and 3 did not go out`."""
        number, total = self.number, len(self.messages)
        parts = [f"{_span(1, number - 1)} arrived"] if self.posted else []
        if in_doubt:
            parts.append(f"message {number} of {total} ({self.next.label}) may have arrived")
        if (first_unsent := number + in_doubt) <= total:
            parts.append(f"{_span(first_unsent, total)} did not go out")
        return ", ".join(parts)


def _span(first: int, last: int) -> str:
    if first == last:
        return f"message {first}"
    return f"messages {first} {'and' if last == first + 1 else 'to'} {last}"
