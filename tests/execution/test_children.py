import os
import signal
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest

from crossmode.errors import CrossmodeError, InvalidInputError
from crossmode.execution.children import Child, ChildDiedError, OverMemoryError, OverTimeError
from tests.support import child_work
from tests.support.service import eventually

MB = 2**20


def outcome(function, *arguments, max_bytes=500 * MB, max_seconds=60, **options):
    with Child(function, *arguments) as child:
        return child.outcome(max_bytes, max_seconds, **options)


def test_a_child_reports_progress_and_returns_its_value():
    heard = []
    assert outcome(child_work.halfway, "done", tick=heard.append) == "done"
    assert heard[-1] == 0.5


def test_an_error_for_the_user_arrives_whole():
    with pytest.raises(InvalidInputError, match="Too few") as caught:
        outcome(child_work.throw, InvalidInputError("Too few.", "cv.splits"))
    assert caught.value.field == "cv.splits"


def test_an_unforeseen_error_tells_the_owner_its_message_but_not_the_log(capfd):
    with pytest.raises(CrossmodeError, match="KeyError: 'sub-017'"):
        outcome(child_work.throw, KeyError("sub-017"))
    assert "sub-017" not in capfd.readouterr().err


def test_a_child_that_is_killed_says_by_what():
    with Child(child_work.sleep) as child:
        os.kill(child.pid, signal.SIGKILL)
        with pytest.raises(ChildDiedError, match="killed by SIGKILL"):
            child.outcome(MB, 60)


def test_a_child_past_its_time_is_killed():
    with Child(child_work.sleep) as child, pytest.raises(OverTimeError):
        child.outcome(500 * MB, 0.1)
    eventually(lambda: not psutil.pid_exists(child.pid))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells mapped memory apart")
def test_allocated_memory_counts_toward_the_limit_and_mapped_files_do_not(tmp_path):
    np.save(tmp_path / "x.npy", np.ones(80 * MB // 8))
    assert outcome(child_work.add_up, tmp_path / "x.npy", "r", max_bytes=40 * MB) == 10 * MB
    with pytest.raises(OverMemoryError):
        outcome(child_work.add_up, tmp_path / "x.npy", None, max_bytes=40 * MB)


def test_a_child_exits_when_its_parent_is_killed():
    script = (
        "from crossmode.execution.children import Child; from tests.support.child_work import sleep"
        "\nchild = Child(sleep); print(child.pid, flush=True); child.outcome(2**30, 600)"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        child = int(parent.stdout.readline())
        time.sleep(0.1)
        assert child_work.is_alive(child)
        parent.kill()
    eventually(lambda: not child_work.is_alive(child), 20)
