import pytest

from crossmode.client.specs import read_spec, with_datasets
from crossmode.errors import InvalidInputError


def test_yaml_keeps_ids_and_sites_as_they_were_typed(tmp_path):
    spec = tmp_path / "spec.yaml"
    spec.write_text("where: [010, NO, 2020-01-02, 7, 0.5, 1e3, true, null, 1.10.2]\ncv:\n")
    assert read_spec(spec) == {
        "where": ["010", "NO", "2020-01-02", 7, 0.5, 1000.0, True, None, "1.10.2"],
        "cv": None,
    }


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("name", "text"), [("a.json", '{\r\n\t"name": "é"}'), ("a.yml", "name: é")]
)
def test_specs_read_as_editors_save_them(tmp_path, encoding, name, text):
    (tmp_path / name).write_text(text, encoding)
    assert read_spec(tmp_path / name) == {"name": "é"}


def test_each_file_is_added_once_with_the_options_given_for_it(tmp_path):
    (tmp_path / "a.csv").touch()
    added = []
    spec = {
        "x": [{"file": "a.csv", "options": {"transpose": True}, "where": {"file": ["b"]}}],
        "clusters": {"file": "a.csv", "column": "site"},
    }
    assert with_datasets(spec, tmp_path, lambda file: added.append(file) or "A") == {
        "x": [{"dataset": "A", "where": {"file": ["b"]}}],
        "clusters": {"dataset": "A", "column": "site"},
    }
    assert [(file.path, file.options) for file in added] == [
        (tmp_path / "a.csv", {"transpose": True})
    ]
    with pytest.raises(InvalidInputError, match=r"no file .*b\.csv"):
        with_datasets({"x": {"file": "b.csv"}}, tmp_path, str)
