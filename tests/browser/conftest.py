import pytest

from tests.support.browser import chromium, tab


# Not for the whole run: Playwright keeps an event loop running, beside which Django refuses to query.
@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser, server):
    with tab(browser, server.url) as opened:
        yield opened
