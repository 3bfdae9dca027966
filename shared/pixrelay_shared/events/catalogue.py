"""The catalogue of events: every stored type, and the subjects on which it belongs.

Decoding, the AsyncAPI document and `pixrelay events` are derived from it. The log takes only an
`AnyEvent`, so mypy reports an event that is missing here, and then each `match` that misses it.
"""

from dataclasses import dataclass
from typing import Annotated, get_args

from pixrelay_shared.events import (
    alert,
    audit,
    block,
    delivery,
    error,
    feed,
    findings,
    history,
    job,
    outcome,
    pacing,
    request,
    routes,
    scan,
    schedule,
    slot,
    subscription,
    supply,
    work,
)


@dataclass(frozen=True)
class On:
    """A pattern of subjects, without the namespace. Subscribers may rely on a public one."""

    pattern: str
    is_public: bool = False

    @property
    def kind(self) -> str:
        """The first token, such as `slot`."""
        return self.pattern.partition(".")[0]


_DELIVERY = "{route}.{lane}.{slot}.{target}.{item}"

AnyEvent = (
    Annotated[outcome.SlotOutcome, On("outcome.{schedule}.{slot}", is_public=True)]
    | Annotated[
        outcome.DeliveryOutcome,
        On("settled.{route}.{slot}.{target}.{item}.{number}", is_public=True),
    ]
    | Annotated[outcome.ReviewOutcome, On("verdict.{route}.{slot}.{target}.{item}", is_public=True)]
    | Annotated[audit.LogSealed, On("seal.daily", is_public=True)]
    | Annotated[audit.LogRestored, On("restore.{time}")]
    | Annotated[slot.SlotEvent, On("slot.{slot}")]
    | Annotated[
        slot.RunRequested,
        On("run.{slot}.{pass}"),
        On("run.{slot}.{pass}.{after}"),
        On("parked.{slot}.{pass}"),
    ]
    | Annotated[scan.CandidatesScanned, On("scan.{slot}.{target}.{stage}")]
    | Annotated[feed.FeedAdvanced, On("feed.{target}.{mode}.{type}")]
    | Annotated[work.WorkEvent, On("work.{route}.{type}.{work}")]
    | Annotated[block.BlockEvent, On("block.list")]
    | Annotated[findings.TagsDiscovered, On("tags.{type}.{topic}.{sample}")]
    | Annotated[findings.LanguageDetected, On("language.{work}")]
    | Annotated[findings.AiMetadataFound, On("generator.{work}")]
    | Annotated[findings.LookalikeFound, On("lookalike.{work}")]
    | Annotated[findings.SettingsUsed, On("settings.{digest}")]
    | Annotated[supply.SupplyRanLow | supply.SupplyRecovered, On("supply.{target}")]
    | Annotated[schedule.ClockEvent, On("clock.{schedule}.{rule}")]
    | Annotated[schedule.StatusEvent, On("schedule.{schedule}")]
    | Annotated[job.JobAccepted | job.JobEventsAcked, On("job.{kind}.{key}")]
    | Annotated[error.ErrorRecorded | error.ErrorResolved, On("error.{digest}")]
    | Annotated[routes.RoutesRecorded, On("routes.directory")]
    | Annotated[routes.ConsumerRetired, On("routes.retired.{route}.{duty}.{through}")]
    | Annotated[pacing.PaceRecorded, On("routes.pace.{digest}")]
    | Annotated[history.ImportEvent, On("import.pixivflow")]
    | Annotated[history.WorkImported, On("history.work.{type}.{work}")]
    | Annotated[history.SlotImported, On("history.slot.{slot}")]
    | Annotated[history.ReserveImported, On("history.reserve.{target}.{topic}.{type}.{work}")]
    | Annotated[request.Request, On(f"request.{_DELIVERY}")]
    | Annotated[request.RetryRequested, On(f"request.{_DELIVERY}.retry.{{number}}")]
    | Annotated[request.RequestWithdrawn, On(f"request.{_DELIVERY}.withdrawn")]
    | Annotated[delivery.DeliveryEvent, On(f"delivery.{_DELIVERY}")]
    | Annotated[delivery.RouteEvent, On("route.{route}.{lane}")]
    | Annotated[subscription.SubscriptionMoved, On("subscription.{subscription}")]
    | Annotated[alert.AlertEvent, On("alert.{number}")]
)

SUBJECTS: dict[On, tuple[type[AnyEvent], ...]] = {
    subject: get_args(types) or (types,)
    for types, *subjects in map(get_args, get_args(AnyEvent))
    for subject in subjects
}
"""The event types of each pattern."""

EVENT_TYPES = {each.stored_as: each for types in SUBJECTS.values() for each in types}
"""The class of each stored type name."""

PUBLIC_TYPES = {each.stored_as for on, types in SUBJECTS.items() if on.is_public for each in types}
"""The stored type names of the events that subscribers may rely on."""

PUBLIC_KINDS = {subject.kind for subject in SUBJECTS if subject.is_public}
"""The first tokens of their subjects."""

TYPES_BY_KIND = {
    kind: {each for subject in SUBJECTS if subject.kind == kind for each in SUBJECTS[subject]}
    for kind in {subject.kind for subject in SUBJECTS}
}
"""The event types that belong on the subjects with each first token."""
