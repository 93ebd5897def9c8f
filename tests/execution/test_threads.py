import time

import pytest
from threadpoolctl import threadpool_info

from crossmode.execution.threads import local_work
from crossmode.limits import Limits


def test_outcomes_keep_the_batches_order_when_early_ones_are_slow():
    def slow_first(scale, batch):
        time.sleep(0.01 * (batch < 2))
        return scale * batch

    heard = []
    with local_work(Limits(max_job_memory_bytes=5), heard.append, threads=3) as work:
        assert list(work.map(slow_first, 2, range(4))) == [0, 2, 4, 6]
    assert heard == [0.25, 0.5, 0.75, 1]
    assert work.memory_bytes == 5


def test_threads_run_only_a_few_batches_ahead_of_the_consumer():
    started = []
    with local_work(threads=2) as work:
        outcomes = work.map(list.append, started, range(100))
        next(outcomes)
        time.sleep(0.05)
        assert len(started) <= 4


def test_a_failing_batch_raises_in_the_consumer():
    with local_work(threads=2) as work, pytest.raises(ZeroDivisionError):
        list(work.map(divmod, 1, [1, 0, 2]))


def test_every_blas_has_one_thread_inside_a_batch():
    def blas_threads(shared, batch):
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with local_work(threads=2) as work:
        assert list(work.map(blas_threads, None, range(2))) == [{1}, {1}]
