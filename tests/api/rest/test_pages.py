"""Pages of events and messages, which are bounded in bytes as well as in number."""

import pytest

from agents_app.api.rest import logs
from tests.support.session_pages import store
from tests.support.simulation import Simulation
from tests.support.teams import agent, say, team

TEAM = team(agent("clerk"))


@pytest.mark.parametrize("route", ["events", "messages"])
def test_a_page_ends_at_its_size_and_a_larger_item_comes_alone(transactional_db, client, monkeypatch, route):
    run = Simulation(TEAM, {"clerk": [say("é" * length) for length in (1_000, 1_000, 1_000, 9_000, 5)]})
    for _ in range(5):
        run.say("Go on.")
    url = f"/api/v1/sessions/{store(TEAM, run.log).pk}/{route}"
    whole = client.get(url).json()["items"]

    monkeypatch.setattr(logs, "PAGE_BYTES", 5_000)
    pages = []
    while page := client.get(url, {"after": pages[-1][-1]["seq"] if pages else 0}).json()["items"]:
        pages.append(page)

    assert [item for page in pages for item in page] == whole
    sizes = [[len(item["text"].encode()) for item in page if "text" in item] for page in pages]
    assert [each for each in sizes if sum(each) > 5_000] == [[18_000]]
    assert len(pages) <= 8
