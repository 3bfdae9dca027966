"""What the model answers: ranked works, and what it has learnt."""

from typing import Literal

from msgspec import Struct

from pixrelay_shared.events.scan import ChanceTerm, Crowding

Measure = Literal["popularity", "bookmark_rate", "age", "pages"]
Kind = Literal["tag", "artist"] | Measure


class Ranked(Struct, frozen=True, gc=False):
    """A candidate's place in a ranking."""

    index: int
    """Its position among the works that were given."""
    chance: float
    """Of being published, from 0 to 1."""
    terms: tuple[ChanceTerm, ...] = ()
    """At most three, the largest first."""
    held_back: Crowding | None = None
    """Why it stands behind a work with a lower chance."""


class Lesson(Struct, frozen=True, kw_only=True):
    """What has been learnt about one tag, artist or measure."""

    kind: Kind
    name: str
    """As in a `ChanceTerm`. For a measure it is `high`: one standard deviation above the usual."""
    artist_id: int = 0
    chance: float
    """Of a work that has this and is otherwise usual."""
    effect: float
    certainty: float
    """The probability, from 0.5 to 1, that the effect has this direction."""
    is_assumed: bool = False
    """That probability still owes more to the model's prior than to verdicts."""
    published: int
    reviewed: int


class Learnt(Struct, frozen=True, kw_only=True):
    """What the model believes of a route, or of one target on it."""

    verdicts: int
    published: int
    usual_chance: float
    """Of a work with usual measures, and tags and an artist that are new."""
    measures: tuple[Lesson, ...] = ()
    liked: tuple[Lesson, ...] = ()
    disliked: tuple[Lesson, ...] = ()
    """Tags and artists, the most certain first."""
