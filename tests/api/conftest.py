import pytest

from tests.support.small_study import Study


@pytest.fixture
def study(api):
    return Study.uploaded(api)


@pytest.fixture
def job(api, study):
    return api.run(study.spec())
