import shutil

import numpy as np
import pandas as pd
import pytest

import lagsep
from lagsep import simulate
from lagsep.report import write_report

QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
QUIET += ["--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="session")
def mixing():
    return np.array([[1.0, 0, 0], [0.5, 1, 0], [0.4, -0.6, 1]])


@pytest.fixture(scope="session")
def data(mixing):
    """A mixture whose channels' names would be markup, were they not kept as text."""
    names = ["</script><script>document.title='broken'</script>", '"><img src=x>', "{{ 7 * 7 }}"]
    return pd.DataFrame(simulate.mixture("ar4", 8000, mixing, rng=0).data, columns=names)


@pytest.fixture
def report(tmp_path):
    """Write the report, and return its source."""

    def report(data, fit=None, **options):
        write_report(tmp_path / "report.html", fit or lagsep.separate(data), data, **options)
        return (tmp_path / "report.html").read_text("utf-8")

    return report


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    names = ["chromium", "chromium-browser", "google-chrome"]
    if not (path := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("there is no Chromium on PATH")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture(scope="module")
def window(browser):
    """One window for all the tabs, since a new one costs more than most tests."""
    window = browser.new_context()
    window.new_page()  # It would close with its last tab.
    return window


@pytest.fixture
def open_report(browser, window, tmp_path):
    """Open the report, and check afterwards that it asked for nothing and that nothing failed."""
    address = (tmp_path / "report.html").as_uri()
    pages = []
    trouble = []

    def note_request(request):
        if request.url != address and not request.url.startswith("data:"):
            trouble.append(request.url)

    def note_message(message):
        if message.type == "error":
            trouble.append(message.text)

    def open_report(width=1280, color_scheme="light", has_touch=False):
        page = browser.new_page(has_touch=True) if has_touch else window.new_page()
        pages.append(page)
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(color_scheme=color_scheme)
        page.set_default_timeout(20_000)
        page.on("request", note_request)
        page.on("console", note_message)
        page.on("pageerror", lambda error: trouble.append(error.message))
        page.goto(address)
        return page

    yield open_report
    for page in pages:
        page.evaluate("localStorage.clear()")
        assert page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]
        page.close()
    assert not trouble
