import psutil
import pytest

from fireside import Cancel, CancelledError, FiresideError
from fireside.process.helper import HelperProcess, Limits
from tests.helpers import until


@pytest.fixture
def start(cleanup):
    def new_helper(**limits):
        helper = HelperProcess("tests.backend.process", FiresideError, Limits(**limits))
        cleanup.callback(helper.close)
        return helper

    return new_helper


def test_work_that_reports_may_outlast_the_time_limit(start):
    reports = []
    helper = start(seconds=1)
    answer = helper.call("work.steady", 15, cancel=Cancel(), report=lambda *it: reports.append(it))
    assert (answer, reports[0], reports[-1]) == ("done", (1, 15), (15, 15))


@pytest.mark.parametrize("work", ["stuck", "greedy", "crash"])
def test_work_past_a_limit_is_ended_and_the_next_is_done(start, work):
    helper = start(seconds=1, memory=200_000_000)
    with pytest.raises(FiresideError, match="too complex"):
        helper.call(f"work.{work}", cancel=Cancel(), report=lambda *_: None)
    assert psutil.pid_exists(helper.call("work.process_id", cancel=Cancel()))


def test_cancelling_ends_the_process(start):
    helper, cancel = start(seconds=60), Cancel()
    child = helper.call("work.process_id", cancel=cancel)
    with pytest.raises(CancelledError):
        helper.call("work.steady", 600, cancel=cancel, report=lambda *_: cancel.set())
    until(lambda: not psutil.pid_exists(child))


def test_an_idle_process_ends_by_itself(start):
    helper = start(seconds=60, idle_seconds=0.2)
    child = helper.call("work.process_id", cancel=Cancel())
    until(lambda: not psutil.pid_exists(child))
    assert helper.call("work.process_id", cancel=Cancel()) != child
