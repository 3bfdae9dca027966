"""A server process of a test's own, whose log says how far it is."""

from tests.support.waiting import wait_until


class LoggedServer:
    """A subclass sets `_process` and `_log`. The end of a `with` kills the process."""

    failure = None
    """Words in the log after which waiting is of no use."""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    @property
    def log(self):
        return self._log.read_text()

    def wait_for(self, words, times=1):
        def has_logged():
            assert self._process.poll() is None, self.log
            assert not (self.failure and self.failure in self.log), self.log
            return self.log.count(words) >= times

        wait_until(has_logged)
