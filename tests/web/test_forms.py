"""The forms that are drawn from the JSON schema, and their errors."""

import pytest
from playwright.sync_api import expect

DRY_RUN = ("Check who is included", "/v1/jobs/dry-run")


def test_an_error_appears_beside_its_field_even_in_a_closed_fold(user, spec):
    user.open_form(spec | {"models": [{"method": "ols"}, {"method": "pls"}, {"method": "rrr"}]})
    models = user.group("Models")
    models.get_by_role("button", name="Remove").first.click()
    parameters = models.get_by_text("Parameters", exact=True).last
    parameters.click()
    rank = models.get_by_label("Rank", exact=True).nth(2)
    rank.fill("two")
    parameters.click()
    user.press("Run analysis")
    expect(rank).to_be_focused()
    expect(rank).to_have_attribute("aria-invalid", "true")
    expect(models.locator(".field", has=user.page.locator(":focus"))).to_contain_text("is 'two'")
    user.was_refused(422)

    rank.fill("2")
    rank.press("Enter")
    expect(user.page.get_by_role("complementary")).to_contain_text("38 subjects")
    expect(user.page.locator("[aria-invalid]")).to_have_count(0)


def test_errors_about_data_appear_at_the_block_or_file_at_fault(user, spec, tmp_path):
    user.open_form(spec | {"y": spec["y"] | {"columns": ["memroy"]}})
    user.press("Run analysis")
    expect(user.group("Scores (Y)").get_by_role("group", name="Columns")).to_contain_text(
        "Did you mean 'memory'?"
    )
    user.was_refused(422)

    (tmp_path / "blank.csv").touch()
    user.open("datasets", "Data")
    files = user.page.get_by_label("Data files")
    files.set_input_files(tmp_path / "blank.csv")
    user.press("Upload")
    expect(files).to_be_focused()
    expect(user.page.locator(".field", has=files)).to_contain_text("'blank.csv' is empty")
    user.was_refused(422)


def test_columns_are_picked_by_search_by_pattern_and_by_typing(user, spec):
    user.open_form({"x": spec["x"], "y": spec["y"]})
    columns = user.group("Measurements (X)").get_by_role("group", name="Columns")
    search = columns.get_by_label("Search columns")
    search.fill("left_*")
    expect(columns.get_by_role("checkbox")).to_have_count(3)
    user.press("Use this pattern")
    search.fill("RIGHT_2")
    search.press("Enter")
    expect(columns.get_by_role("button", name="Remove right_2", exact=True)).to_be_visible()
    assert user.submitted(*DRY_RUN)["x"]["columns"] == ["left_*", "right_2"]


@pytest.mark.parametrize("analysis", ["predict", "associate"])
def test_the_form_gives_back_the_spec_that_it_was_filled_with(user, spec, analysis):
    brain, scores = spec["x"], {"dataset": spec["y"]["dataset"]}
    site = scores | {"column": "site"}
    particular = {
        "predict": {
            "models": [
                {"method": "ridge", "alpha": [1, 0.5], "name": "007"},
                {"method": "rrr", "whitening": "full", "sweep": {"whitening": ["identity", 2]}},
            ],
            "clusters": site,
            "learning_curve": {},
        },
        "associate": {
            "method": "contrast_pls",
            "groups": site,
            "contrasts": {"north, not east": [1, 1, 0, 0, -1, -1]},
            "bootstraps": 0,
            "bootstrap_loadings": False,
        },
    }
    given = {
        "analysis": analysis,
        "x": [brain | {"columns": ["left_*"]}, brain | {"exclude": ["left_?"]}],
        "y": spec["y"] | {"where": {"site": ["north", "south", "east"]}},
        "cv": {"scheme": "kfold", "splits": 3},
        "scale": False,
        **particular[analysis],
    }
    user.open_form(given)
    assert user.submitted(*DRY_RUN) == given
    expect(user.page.get_by_role("complementary")).to_contain_text("38 subjects")


def test_only_the_fields_that_the_chosen_method_takes_are_shown_and_sent(user, spec):
    given = {"analysis": "associate", "x": spec["x"], "y": spec["y"]}
    user.open_form(given | {"method": "cca", "alpha": 2})
    user.page.get_by_text("More method options").click()
    alpha, groups = user.page.get_by_label("Alpha", exact=True), user.group("Groups")
    expect(alpha).to_be_visible()
    expect(groups).to_be_hidden()
    user.page.get_by_label("Method", exact=True).select_option("pls")
    expect(alpha).to_be_hidden()
    expect(groups).to_be_visible()
    assert user.submitted(*DRY_RUN) == given
    user.group("Cross-validation").get_by_label("Set this up").uncheck()
    assert user.submitted(*DRY_RUN) == given | {"cv": None}


def test_running_a_job_again_starts_from_what_was_asked_and_not_from_its_defaults(
    user, project, spec
):
    job = project.run(spec)
    user.open(f"new?job={job['id']}", "New analysis")
    user.group("Models").get_by_label("Method").select_option("ridge")
    assert user.submitted(*DRY_RUN) == spec | {"models": [{"method": "ridge"}]}


def test_a_new_option_in_the_schema_appears_in_the_form(user, project, spec):
    description = project.get("/openapi.json").json()
    schemas = description["components"]["schemas"]
    schemas["OlsModel"]["properties"]["trim_share"] = {"type": "number", "description": "New."}
    user.page.route("**/openapi.json", lambda route: route.fulfill(json=description))
    user.page.route("**/dry-run", lambda route: None)
    user.open_form(spec)
    user.group("Models").get_by_text("Parameters", exact=True).click()
    user.page.get_by_label("Trim share").fill("0.1")
    assert user.submitted(*DRY_RUN)["models"] == [{"method": "ols", "trim_share": 0.1}]


def test_every_input_has_a_label_and_the_form_fits_a_narrow_window(user, spec):
    user.page.set_viewport_size({"width": 360, "height": 700})
    user.open_form(spec | {"models": [{"method": "rrr", "sweep": {}}]})
    user.page.locator("details").evaluate_all("all => all.forEach(fold => fold.open = true)")
    inputs = user.page.locator("input, select, textarea")
    assert inputs.count() > 40
    unlabelled = "all => all.filter(e => !e.labels.length && !e.ariaLabel).map(e => e.outerHTML)"
    assert inputs.evaluate_all(unlabelled) == []
    assert user.page.evaluate("document.documentElement.scrollWidth") <= 360
