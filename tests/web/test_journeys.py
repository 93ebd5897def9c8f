"""What users do in the pages, from start to end, in Chromium."""

import zipfile

import nibabel
import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

HOSTILE = ["<script>alert(1)</script>", "=1+1", "$a_b$"]
SLOW = {"models": [{"method": "auto"}], "permutations": 10_000}


def report_of(user):
    return user.page.frame_locator("iframe").locator("body")


def test_from_an_empty_service_through_upload_and_job_to_the_report(visit, launch, study):
    server = launch.serve()
    user = visit(server)
    page = user.page
    page.goto("/")
    expect(page.get_by_role("button", name="Add the example data")).to_be_visible()
    user.drop(study / "brain.csv", study / "scores.csv")
    user.press("Upload")
    expect(page.get_by_role("link", name="scores.csv")).to_be_visible()
    user.press("Start an analysis", "link")
    user.choose("Measurements (X)", "brain.csv")
    user.choose("Scores (Y)", "scores.csv", "memory", "speed")
    user.group("Models").get_by_role("button", name="Add").click()
    user.group("Models").get_by_label("Method").select_option("ols")
    page.get_by_label("Name", exact=True).last.fill("First try")

    user.press("Check who is included")
    preview = page.get_by_role("complementary")
    expect(preview).to_contain_text("38 subjects")
    preview.get_by_text("2 missing 'memory'").click()
    expect(preview.get_by_text("s00, s01", exact=True)).to_be_visible()
    user.press("Run analysis")
    user.sees("First try")
    expect(report_of(user)).to_contain_text("memory")
    assert "speed" in user.download("Download report").read_text()
    assert any(
        "summary" in name for name in zipfile.ZipFile(user.download("Download all")).namelist()
    )

    user.press("Figures", "tab")
    expect(page.locator("figure img").first).not_to_have_js_property("naturalWidth", 0)
    first_pdf = page.get_by_role("link", name="as pdf").first.get_attribute("aria-label")
    assert user.download(first_pdf).read_bytes().startswith(b"%PDF")
    user.press("Tables", "tab")
    page.get_by_role("combobox", name="Table").select_option("summary")
    summary = pd.read_csv(user.download("Download CSV"))
    assert list(summary.target) == ["memory", "speed"]
    assert (summary.r2 > 0.99).all()


def test_an_empty_project_offers_the_example_with_its_forms_filled_in(user):
    user.open("datasets", "Data")
    user.press("Add the example data")
    user.page.get_by_role("link", name="predicting scores").click()
    user.press("Check who is included")
    expect(user.page.get_by_role("complementary")).to_contain_text("240 subjects")
    user.open("datasets", "Data")
    assert len(user.rows("Datasets")) == 4
    expect(user.page.get_by_role("button", name="Add the example data")).to_have_count(0)


def test_the_keyboard_alone_uploads_picks_columns_and_runs_a_job(user, project, study):
    page, keys = user.page, user.page.keyboard

    def enter(role, name, within=page):
        user.tab_to(within.get_by_role(role, name=name, exact=True))
        keys.press("Enter")

    user.open("datasets", "Data")
    with page.expect_file_chooser() as chooser:
        enter("button", "Data files")
    chooser.value.set_files([study / "brain.csv", study / "scores.csv"])
    enter("button", "Upload")
    expect(page.get_by_role("link", name="scores.csv")).to_be_visible()
    enter("link", "Start an analysis")
    expect(page.get_by_role("heading", name="New analysis")).to_be_focused()
    keys.press("Tab")
    keys.press("ArrowRight")
    for group, typed in [("Measurements (X)", "brain"), ("Scores (Y)", "scores")]:
        user.tab_to(user.group(group).get_by_label("Dataset", exact=True))
        keys.type(typed)
    user.tab_to(user.group("Scores (Y)").get_by_role("checkbox", name="memory"))
    for key in ("Space", "ArrowDown", "Space"):
        keys.press(key)
    enter("button", "Run analysis")
    user.sees("Associate")
    user.tab_to(page.get_by_role("tab", name="Report"))
    keys.press("ArrowLeft")
    expect(page.get_by_role("tabpanel", name="Settings")).to_contain_text('"method": "pls"')
    [job] = project.get("/v1/jobs").json()["items"]
    assert job["spec"]["y"]["columns"] == ["memory", "speed"]


def test_a_running_job_shows_its_progress_and_can_be_cancelled(user, project, spec):
    job = project.submit(spec | SLOW)
    user.open(f"jobs/{job}", "Predict")
    expect(user.page.get_by_role("main").get_by_role("status")).to_have_text("Running")
    expect(user.page.get_by_role("progressbar", name="Progress")).to_be_visible()
    user.press("Cancel job")
    expect(user.page.get_by_text("This job was cancelled")).to_be_visible()
    assert project.job(job)["status"] == "cancelled"


def test_the_list_of_jobs_follows_their_status(user, project, spec):
    job = project.submit(spec | SLOW)
    user.open("jobs", "Jobs")
    assert user.rows("Jobs")[0][2] in ("queued", "running")
    project.post(f"/v1/jobs/{job}/cancel")
    expect(user.page.get_by_role("cell", name="cancelled")).to_be_visible()


def test_a_model_predicts_new_subjects(user, project, spec, study):
    project.upload(study / "new.csv")
    [model] = project.run(spec)["models"]
    user.open(f"models/{model['id']}", "Model ols")
    assert "header" in np.load(user.download("Download model"))
    user.choose("Measurements (X)", "new.csv")
    user.press("Predict")
    user.sees("Prediction")
    truth = pd.read_csv(study / "scores.csv", index_col="subject")
    rows = user.rows("predictions")
    assert len(rows) == 10
    for subject, target, predicted, *_ in rows:
        assert float(predicted) == pytest.approx(truth.loc[subject, target], abs=0.5)
    user.press("Model", "link")
    assert user.rows("Predictions")[0][0] == "new.csv"


def test_no_brain_map_is_offered_for_a_plain_table(user, project, spec):
    job = project.run({"analysis": "associate", "x": spec["x"], "y": spec["y"], "name": "Modes"})
    [model] = project.run(spec)["models"]
    for address, title in {
        f"jobs/{job['id']}": "Modes",
        f"models/{model['id']}": "Model ols",
    }.items():
        user.open(address, title)
        expect(user.page.get_by_role("tab", name="Tables")).to_be_visible()
        expect(user.page.get_by_role("tab", name="Brain maps")).to_have_count(0)


def test_weights_download_as_a_matrix_of_regions(user, project, spec, example):
    data = {
        "x": {"dataset": project.upload(example["connectivity"])},
        "y": {"dataset": project.upload(example["participants"]), "columns": ["anxiety", "age"]},
    }
    [model] = project.run(spec | data)["models"]
    user.open(f"models/{model['id']}", "Model ols")
    user.press("Brain maps", "tab")
    user.page.get_by_label("Target").fill("age")
    with user.page.expect_download() as started:
        user.press("Download map")
    assert started.value.suggested_filename == "pattern-age.csv"
    matrix = pd.read_csv(started.value.path(), index_col=0)
    assert set(matrix.columns) == set(pd.read_csv(example["regions"]).region)


def test_jobs_are_compared_by_their_settings_and_their_accuracy(user, project, spec):
    project.run(spec | {"name": "Both sides"})
    project.run(spec | {"name": "Left only", "x": spec["x"] | {"columns": ["left_*"]}})
    user.open("jobs", "Jobs")
    for name in ("Both sides", "Left only"):
        user.page.get_by_role("checkbox", name=name).check()
    user.press("Compare the ticked jobs")
    assert user.rows("Differences") == [
        ["Subjects", "38", "38"],
        ["Measurements (X) › Columns", "–", "left_*"],
    ]
    r2 = {name: [float(c.split()[0]) for c in cells] for name, *cells in user.rows("Accuracy")}
    # Memory is made from a left region, and speed from a right one.
    assert min(*r2["memory"], r2["speed"][0]) > 0.99
    assert r2["speed"][1] < 0.2


def test_a_file_is_read_again_with_other_options_and_then_deleted(user, project):
    first = project.upload("subject,score\na,1\nb,77\nc,3\n", "visit.csv")
    user.open(f"datasets/{first}", "visit.csv")
    assert user.rows("Columns")[1][:4] == ["score", "number", "0", "1 to 77"]
    user.press("Read again", "tab")
    user.group("Missing values").get_by_label("Given as").select_option("A list")
    user.group("Missing values").get_by_label("Values").fill("77")
    user.press("Read again")
    expect(user.page.get_by_text("missing_values: 77")).to_be_visible()
    user.press("Preview", "tab")
    assert user.rows("Preview") == [["a", "1"], ["b", "–"], ["c", "3"]]

    user.press("Delete")
    user.press("Keep")
    assert len(project.get("/v1/datasets").json()["items"]) == 2
    user.press("Delete")
    user.page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    user.sees("Data")
    assert [dataset["id"] for dataset in project.get("/v1/datasets").json()["items"]] == [first]


def test_a_mask_goes_with_its_image_and_not_with_the_next_file(user, project, study, tmp_path):
    mask = np.zeros((3, 3, 3), np.uint8)
    mask[0, :2] = 1
    images = np.random.default_rng(0).normal(size=(3, 3, 3, 5))
    for name, values in {"mask.nii": mask, "maps.nii": images}.items():
        nibabel.save(nibabel.Nifti1Image(values, np.eye(4)), tmp_path / name)
    user.open("datasets", "Data")
    user.page.get_by_text("Companion files").click()
    user.page.get_by_label("Mask", exact=True).set_input_files(tmp_path / "mask.nii")
    user.upload(tmp_path / "maps.nii")
    user.upload(study / "brain.csv")
    table, image = project.get("/v1/datasets").json()["items"]
    assert (image["n_rows"], image["n_columns"]) == (5, 6)
    assert list(table["files"]) == ["file"]


def test_a_dataset_is_imported_from_a_listed_source(user):
    user.open("datasets", "Data")
    user.press("Import from a source", "link")
    user.page.get_by_label("Path", exact=True).fill("brain.csv")
    user.press("Import")
    user.press("See the new dataset", "link")
    assert user.rows("Columns")[1][0] == "left_0"


def test_names_that_look_like_markup_or_formulas_stay_text(user, spec, study, tmp_path):
    page, path = user.page, tmp_path / "<img src=x>.csv"
    page.on("dialog", lambda dialog: user.errors.append("a script ran"))
    scores = pd.read_csv(study / "brain.csv", index_col="subject").iloc[:, :3] ** 2
    scores.set_axis(HOSTILE, axis=1).to_csv(path)
    user.open("datasets", "Data")
    user.upload(path)
    user.press(path.name, "link")
    user.sees(path.name)
    assert [row[0] for row in user.rows("Columns")[1:]] == HOSTILE

    user.open_form(spec | {"name": "<b>bold</b>"})
    user.choose("Scores (Y)", path.name, *HOSTILE)
    user.press("Check who is included")
    expect(page.get_by_role("complementary")).to_contain_text(", ".join(HOSTILE))
    user.press("Run analysis")
    user.sees("<b>bold</b>")
    for name in HOSTILE:
        expect(report_of(user)).to_contain_text(name)
    user.press("Tables", "tab")
    page.get_by_role("combobox", name="Table").select_option("summary")
    assert [row[1] for row in user.rows("summary")] == HOSTILE
    user.press("Models", "tab")
    user.press("ols", "link")
    expect(page.get_by_text(", ".join(HOSTILE))).to_be_visible()
