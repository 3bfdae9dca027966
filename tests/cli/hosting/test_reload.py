"""A reload is finished even if one of its steps fails at first."""

from tests.e2e.steps import reviewed
from tests.support.deployment import target
from tests.support.task_faults import with_code
from tests.support.waiting import wait_until

EACH_STEP_FAILS_ONCE = """
    from pixrelay_delivery.service import DeliveryService
    from pixrelay_scheduler.service import SchedulerService
    from pixrelay_shared.eventlog.log import LogUnavailable

    def fail_once(owner, name):
        real = getattr(owner, name)

        async def step(self):
            runtime = getattr(self, "runtime", None) or self._runtime
            if "added" in runtime.config.delivery.targets and not hasattr(self, "has_failed"):
                self.has_failed = True
                raise LogUnavailable("NATS was away")
            await real(self)

        setattr(owner, name, step)

    fail_once(DeliveryService, "sync_routes")
    fail_once(SchedulerService, "start")
"""


def test_a_step_that_fails_after_a_reload_is_run_again(deployment, receiver, pixiv, tmp_path):
    work = pixiv.add_illust()
    deployment.configure(receiver.route())
    up = deployment.start("up", env=with_code(tmp_path, EACH_STEP_FAILS_ONCE))

    added = {"targets": {"added": receiver.route()}}
    deployment.configure(receiver.route(), delivery=added, targets=[target(route="added")])

    wait_until(lambda: "the config was reloaded" in up.output)
    assert "NATS was away" in up.output
    deployment.outcome(deployment.trigger())
    assert reviewed(receiver) == [work.id]
