"""Real Chromium, and the steps that a user takes in the pages."""

import json
import os
import re
import shutil
from contextlib import contextmanager
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
NAMES = ("chromium", "chromium-browser", "google-chrome")
PATIENCE_MILLISECONDS = 90_000


@contextmanager
def chromium():
    executable = next(filter(None, map(shutil.which, NAMES)), None)
    if executable is None:
        refuse = pytest.fail if os.environ.get("CI") else pytest.skip
        refuse(f"there is no browser on the PATH: looked for {', '.join(NAMES)}")
    expect.set_options(timeout=PATIENCE_MILLISECONDS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable, args=QUIET)
        yield browser
        browser.close()


class User:
    """One visit. It records what the console says, and refuses any request to another host."""

    def __init__(self, browser, url):
        self.url, self.errors, self.foreign_requests = url, [], []
        self.context = browser.new_context(base_url=url)
        self.context.set_default_timeout(PATIENCE_MILLISECONDS)
        self.context.route(re.compile(f"^(?!{re.escape(url)}/)"), self._refuse)
        self.page = self.context.new_page()
        self.page.on("console", lambda said: said.type == "error" and self.errors.append(said.text))
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))

    def _refuse(self, route):
        self.foreign_requests.append(route.request.url)
        route.abort()

    def was_refused(self, status):
        """Chromium logs each refused request as an error. Take one such line off the record."""
        self.errors.remove(next(line for line in self.errors if f"status of {status}" in line))

    def open(self, address, title):
        self.page.goto(f"/#/{address}")
        self.sees(title)

    def sees(self, title):
        expect(self.page.get_by_role("heading", level=1)).to_have_text(title)

    def press(self, name, role="button"):
        self.page.get_by_role(role, name=name, exact=True).click()

    def group(self, name):
        return self.page.get_by_role("group", name=name, exact=True)

    def upload(self, *paths):
        self.page.get_by_label("Data files").set_input_files(paths)
        self.press("Upload")
        expect(self.page.get_by_role("link", name=paths[-1].name)).to_be_visible()

    def drop(self, *paths):
        """Drag files from the desktop onto the drop zone."""
        zone = self.page.get_by_label("Data files").bounding_box()
        drag = {"items": [], "files": [str(path) for path in paths], "dragOperationsMask": 1}
        at = {"x": zone["x"] + 20, "y": zone["y"] + 20, "data": drag}
        devtools = self.context.new_cdp_session(self.page)
        for step in ("dragEnter", "dragOver", "drop"):
            devtools.send("Input.dispatchDragEvent", {"type": step, **at})
        expect(self.page.get_by_text(paths[-1].name, exact=True)).to_be_visible()

    def choose(self, group, file_name, *columns):
        choice = self.group(group).get_by_label("Dataset", exact=True)
        option = choice.get_by_role("option", name=file_name).first
        choice.select_option(option.get_attribute("value"))
        for column in columns:
            self.group(group).get_by_role("checkbox", name=column, exact=True).check()

    def download(self, name):
        with self.page.expect_download() as started:
            self.press(name, "link")
        return started.value.path()

    def open_form(self, spec):
        self.open(f"new?{urlencode({'spec': json.dumps(spec)})}", "New analysis")

    def submitted(self, button, path):
        """Press a button, and return the JSON that the page sends."""
        with self.page.expect_request(f"{self.url}{path}") as sent:
            self.press(button)
        return sent.value.post_data_json

    def rows(self, table):
        """The text of a table's cells, without its header."""
        region = self.page.get_by_role("region", name=table, exact=True)
        expect(region).to_be_visible()
        script = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
        return region.locator("tbody tr").evaluate_all(script)

    def tab_to(self, target):
        for _ in range(80):
            if target.evaluate("element => element === document.activeElement"):
                return
            self.page.keyboard.press("Tab")
        raise AssertionError(f"Tab never reaches {target}")
