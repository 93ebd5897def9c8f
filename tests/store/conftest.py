from contextlib import closing

import pytest

from crossmode.settings import Settings
from crossmode.store.migration import open_store


@pytest.fixture
def store(tmp_path, database_url):
    settings = Settings(home=tmp_path / "home", database_url=database_url, max_queued_jobs=50)
    with closing(open_store(settings)) as opened:
        yield opened
