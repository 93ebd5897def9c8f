import os
from pathlib import Path

import pytest
from threadpoolctl import threadpool_limits

from crossmode.example import write_example

pytest_plugins = ["tests.support.postgres", "tests.support.prediction", "tests.support.service"]

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared_data():
    """Public data sets that are kept beside the checkout, since their licences differ from ours."""
    if not SHARED_DATA.is_dir():
        refuse = pytest.fail if os.environ.get("CI") else pytest.skip
        refuse("the public data sets are not in ../shared/data")
    return SHARED_DATA


@pytest.fixture(scope="session", autouse=True)
def _one_blas_thread():
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def example(tmp_path_factory):
    """The paths of the example study's files, by stem."""
    return write_example(tmp_path_factory.mktemp("example"), n_subjects=80)
