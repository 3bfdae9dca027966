"""`pixrelay send`: send the works that an operator names."""

from pixrelay.commands.output import console, print_json, print_table, say
from pixrelay.commands.run import NO_SCHEDULER, follow_with_progress, log_to_files
from pixrelay.hosting.actor import Reason, operator
from pixrelay.hosting.backend import Backend, with_backend
from pixrelay.hosting.settings import DEFAULT_PATHS, Json, PathOptions, load_settings
from pixrelay_scheduler.admin import send as sending
from pixrelay_scheduler.reports.sends import SendResult, send_results
from pixrelay_scheduler.slots.store import Slots
from pixrelay_shared.eventlog.actors import acting
from pixrelay_shared.events.values import Failure
from pixrelay_shared.jetstream.presence import is_running


def send(
    *works: str,
    target: str,
    again: bool = False,
    detach: bool = False,
    reason: Reason = None,
    json: Json = False,
    where: PathOptions = DEFAULT_PATHS,
) -> int:
    """Send these works now, as if the target had picked them, and say what became of each.

    Blocks and the R-18 rule hold, and the other filters do not. Exits with 1 unless all are sent.

    Parameters
    ----------
    works
        Ids or addresses on Pixiv.
    target
        The target whose routes and fields they get.
    again
        Send a work even if it was sent before.
    detach
        Leave the works to the running services, and print only the slot's id.
    """
    settings = load_settings(where, needs_pixiv=not detach)
    actor, config, env = operator(settings, reason), settings.config, settings.env
    sending.parse_works(config, works, target)  # before any server is started
    if not detach:
        log_to_files(settings)

    async def execute(backend: Backend) -> tuple[str, list[SendResult], Failure | None]:
        log, progress = backend.log, console(stderr=True)
        head = await log.head()
        with acting(actor):
            now = backend.clock.now()
            id = (await sending.send(log, config, env, now, works, target, again=again)).slot_id
        if not detach:
            await follow_with_progress(backend, [id], head, progress)
        elif not await is_running(backend.nats, settings.namespace, "scheduler"):
            say(NO_SCHEDULER, stderr=True)
        return id, await send_results(log, id), (await Slots(log).load(id)).cells[target].failure

    slot_id, results, failure = with_backend(settings, execute)
    if json:
        print_json({"slot_id": slot_id, "works": results})
    else:
        say(slot_id)
    if not (json or detach):
        rows = ((r.work_id, r.title, r.status.replace("_", " "), r.detail) for r in results)
        print_table(("Work", "Title", "Result", "Detail"), rows)
    if failure:
        say(f"\nerror: {failure.detail}\n\n  {failure.remedy}".rstrip(), stderr=True)
    return 0 if detach or all(each.status == "sent" for each in results) else 1
