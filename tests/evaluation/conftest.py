import shutil
from types import SimpleNamespace

import pytest
from playwright.sync_api import sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture(scope="module")
def opened():
    """Opens a file in a real browser that is offline, and records what goes wrong or is loaded."""
    browser_path = shutil.which("chromium") or shutil.which("google-chrome")
    if browser_path is None:
        pytest.skip("needs chromium on the PATH")

    def opened(path, width=1280):
        context = browser.new_context(offline=True, viewport={"width": width, "height": 800})
        page, errors, requests = context.new_page(), [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: errors.append(message.text))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        return SimpleNamespace(page=page, errors=errors, requests=requests, url=path.as_uri())

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=browser_path, args=QUIET)
        yield opened
        browser.close()
