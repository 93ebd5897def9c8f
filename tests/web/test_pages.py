"""How the pages are served, and the API reference."""

import pytest
from playwright.sync_api import Error, expect


def test_the_reference_lists_every_call_without_a_key(visit, institute, project):
    user = visit(institute)
    user.page.goto("/docs")
    user.sees("API reference")
    paths = project.get("/openapi.json").json()["paths"]
    calls = [f"{verb.upper()}{path}" for path, verbs in paths.items() for verb in verbs]
    script = "all => all.map(verb => verb.textContent + verb.nextSibling.textContent)"
    assert sorted(user.page.locator(".verb").evaluate_all(script)) == sorted(calls)

    user.page.get_by_text("/v1/jobs/dry-run", exact=True).click()
    user.press("PredictSpec", "link")
    expect(user.page.locator("#PredictSpec").get_by_text("The scores to predict.")).to_be_visible()


def test_the_browser_refuses_to_turn_a_string_into_markup(user):
    user.open("jobs", "Jobs")
    with pytest.raises(Error, match="TrustedHTML"):
        user.page.evaluate("document.body.innerHTML = '<b>bold</b>'")
    user.errors[:] = [line for line in user.errors if "TrustedHTML" not in line]


def test_an_address_that_leads_nowhere_says_why(user):
    user.open("jobs/job_gone", "This page cannot be shown")
    expect(user.page.get_by_role("alert")).to_contain_text("job_gone")
    user.was_refused(404)


def test_a_file_is_sent_again_only_if_it_has_changed(project):
    first = project.get("/static/app.js")
    assert first.headers["content-type"].startswith("text/javascript")
    for tag, status in [(first.headers["etag"], 304), ('"older"', 200)]:
        assert project.get("/static/app.js", headers={"If-None-Match": tag}).status_code == status


def test_nothing_outside_the_static_folder_is_served(project):
    for name in ("..%2Fpages.py", "pages", "absent.js"):
        assert project.get(f"/static/{name}").status_code == 404
