import os

import pytest

from crossmode.errors import InvalidInputError, TooLargeError, UnavailableError
from crossmode.settings import Settings
from crossmode.worker.errands import Errands
from tests.support import child_work
from tests.support.service import eventually


@pytest.fixture
def errands(tmp_path):
    return Errands(Settings(home=tmp_path))


def test_an_errand_runs_in_another_process_which_outlives_a_refusal(errands):
    child = errands.run(child_work.own_pid)
    with pytest.raises(InvalidInputError, match="Too few"):
        errands.run(child_work.throw, InvalidInputError("Too few."))
    assert errands.run(child_work.own_pid) == child != os.getpid()


def test_an_errand_over_the_memory_limit_is_refused_and_its_process_ends(errands):
    child = errands.run(child_work.own_pid)
    errands.max_bytes = 20 * 2**20
    with pytest.raises(TooLargeError, match="MAX_JOB_MEMORY_BYTES"):
        errands.run(child_work.hoard, 60 * 2**20)
    eventually(lambda: not child_work.is_alive(child))
    assert errands.run(child_work.own_pid) != child


def test_an_errand_whose_process_dies_can_be_tried_again(errands):
    with pytest.raises(UnavailableError, match="SIGKILL"):
        errands.run(child_work.die)
    assert errands.run(child_work.own_pid)
