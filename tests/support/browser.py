from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.support.programs import find_program

PATIENCE_MS = 30_000


@contextmanager
def chromium():
    # The shell has the same engine. The whole browser also draws its own window for every test.
    path = find_program("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])
        yield browser
        browser.close()


@contextmanager
def tab(browser, url, **options):
    """A page that fails its test on a script error or a breach of the content policy."""
    context = browser.new_context(**{"base_url": url, "viewport": {"width": 1440, "height": 900}, **options})
    context.set_default_timeout(PATIENCE_MS)
    errors = []
    context.on("weberror", lambda error: errors.append(error.error))
    context.on("console", lambda note: "Content Security Policy" in note.text and errors.append(note.text))
    try:
        yield context.new_page()
    finally:
        context.close()
    assert not errors
