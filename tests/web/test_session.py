"""Signing in with a key."""

import httpx
from playwright.sync_api import expect

from crossmode.store.keys import revoke_key


def sign_in(user, key):
    user.sees("Sign in")
    user.page.get_by_label("Key").fill(key)
    user.page.keyboard.press("Enter")


def test_a_key_signs_in_to_the_page_that_was_asked_for(visit, institute, project, spec):
    user = visit(institute)
    user.page.goto(f"/#/datasets/{spec['x']['dataset']}")
    sign_in(user, "cm_wrong")
    expect(user.page.locator(".field")).to_contain_text("This key is unknown")
    user.was_refused(401)
    sign_in(user, f" {project.key} ")
    user.sees("brain.csv")
    readable = "JSON.stringify([document.cookie, localStorage, sessionStorage, location.href])"
    assert project.key not in user.page.evaluate(readable)
    assert len(user.rows("Columns")) == 7

    user.press("Sign out")
    user.sees("Sign in")
    assert user.context.request.get("/v1/datasets").status == 401


def test_a_read_only_key_is_offered_no_changes_and_ends_when_revoked(
    visit, institute, project, spec
):
    user, key = visit(institute), institute.create_key(project.name, read_only=True)
    user.page.goto("/")
    sign_in(user, key)
    user.sees("Data")
    expect(user.page.get_by_role("button")).to_have_text(["Sign out"])
    user.press("brain.csv", "link")
    assert len(user.rows("Columns")) == 7
    expect(user.page.get_by_role("button", name="Delete")).to_have_count(0)

    with institute.open_store() as store, store.writing() as connection:
        revoke_key(connection, key)
    user.press("Preview", "tab")
    user.sees("Sign in")
    user.was_refused(401)


def test_another_site_cannot_sign_a_browser_in(institute, project):
    headers = {"Sec-Fetch-Site": "cross-site"}
    answer = project.post("/session", json={"key": project.key}, headers=headers)
    assert answer.status_code == 403
    assert "set-cookie" not in answer.headers


def test_the_cookie_is_secure_where_the_page_came_over_https(institute, project):
    def cookie(origin):
        headers = {"Origin": origin, "Sec-Fetch-Site": "same-origin"}
        url, body = f"{institute.url}/session", {"key": project.key}
        return httpx.post(url, json=body, headers=headers, trust_env=False).headers["set-cookie"]

    assert "Secure" in cookie(institute.url.replace("http:", "https:"))
    assert "Secure" not in cookie(institute.url)
