import re
from pathlib import Path
from traceback import format_exception

import pytest

from crossmode.errors import InvalidInputError
from crossmode.settings import Settings, read_settings
from crossmode.store.engines import database_url


def test_variables_set_limits_and_an_empty_one_is_unset(monkeypatch, tmp_path):
    monkeypatch.setenv("CROSSMODE_MAX_CELLS", "12")
    monkeypatch.setenv("CROSSMODE_DATABASE_URL", "")
    monkeypatch.setenv("CROSSMODE_HOME", "/elsewhere")
    settings = read_settings(tmp_path)
    assert (settings.limits.max_cells, settings.database_url, settings.home) == (12, None, tmp_path)


def test_the_manual_lists_every_setting():
    page = (Path(__file__).parents[1] / "docs" / "deployment.md").read_text()
    listed = re.findall(r"^\| `([A-Z_]+)` \|", page, re.MULTILINE)
    assert sorted(listed) == sorted(name.upper() for name in Settings.model_fields)


@pytest.mark.parametrize(
    "url", ["postgresql://me:a@b:hush@host/db", "mysql://me:hush@host", "hush"]
)
def test_a_bad_database_url_is_explained_without_its_password(url):
    with pytest.raises(InvalidInputError, match="must look like") as refusal:
        database_url(Settings(database_url=url))
    assert "hush" not in "".join(format_exception(refusal.value))
