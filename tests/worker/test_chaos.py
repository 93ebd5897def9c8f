import pytest

from tests.support.chaos import run_under_faults


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_no_job_is_lost_doubled_or_changed_while_everything_is_killed(request, launch, database):
    postgres = request.getfixturevalue("postgres") if database == "postgres" else None
    outcome = run_under_faults(launch, 16, postgres)
    assert (outcome.lost, outcome.finished_twice, outcome.different) == (0, 0, 0)
    assert outcome.retried > 0
