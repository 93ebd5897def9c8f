import re
from pathlib import Path

from crossmode.settings import Settings, read_settings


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
