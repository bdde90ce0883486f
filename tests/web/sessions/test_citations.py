import html
import re

import pytest

from agents_app.adapters.skills import embedded, reading
from agents_app.engine.effects import ToolResult
from agents_app.engine.skills import citations
from agents_app.engine.skills.citations import Passage
from agents_app.models import Skill
from agents_app.runtime.skills import registry
from agents_app.runtime.teams import publishing
from tests.support.simulation import Simulation
from tests.support.skills import encoded, files
from tests.support.teams import agent, say, team, use

TEXTS = {
    "references/terms.md": "Welcome.\n\nRefunds <take> five days.\n\nGoodbye.",
    "references/my_own_*notes*.txt": "Call 0123 for a refund.",
    "references/退款.txt": "退款需要五天。",
    "references/unfound.md": "Nothing.",
}
FOUND = [
    Passage("references/terms.md", 1, "", "Refunds <take> five days."),
    *(Passage(path, 1, "", TEXTS[path]) for path in list(TEXTS)[1:3]),
]
SHOP = reading.read(encoded(files("shop", {"search": True}, TEXTS))).skill
SEARCH = use("search_skill", skill_name="shop", query="refund")


def answered(*replies, result=None, hook=None, **fields):
    document = team(agent("clerk", skills=["shop"], **fields), skills=[embedded.embed(SHOP).model_dump()])
    found = ToolResult(result or citations.search_result(SHOP, FOUND))
    run = Simulation(document, {"clerk": replies}, run_tool=lambda request: found, hooks={"check": hook})
    return run.say("Refund?")


def links(page, **params):
    found = re.findall(r'<a href="([^"]+)" class="citation"[^>]*>(.*?)</a>', page.panes(**params)["timeline"])
    return [(address, html.unescape(re.sub("<.*?>", "", words))) for address, words in found]


LINKED = {
    "Five days [terms.md, page 1].": ["terms.md, page 1"],
    "(references/terms.md, p. 1) and [terms.md p.1]": ["references/terms.md, p. 1", "terms.md p.1"],
    "See page 1 of terms.md.": ["page 1 of terms.md"],
    "**terms.md**, Page 1": ["terms.md", ", Page 1"],
    "见退款.txt，第1页。": ["退款.txt，第1页"],
    "`my_own_*notes*.txt, page 1`": ["my_own_*notes*.txt, page 1"],
    "[terms.md, page 2] [terms.md, page 11] [unfound.md, page 1] [old-terms.md, page 1] terms.md": [],
    "[terms.md, page 1](https://example.com)": [],
}


def test_a_citation_is_a_link_only_if_a_search_returned_its_page(show):
    page = show(answered(SEARCH, say("\n\n".join(LINKED))))
    assert [words for _, words in links(page)] == [words for each in LINKED.values() for words in each]
    assert links(page, embed=1) == links(page)


def test_of_a_pages_passages_the_one_with_the_claims_words_is_opened(show, client):
    both = citations.search_result(SHOP, [FOUND[0], FOUND[0]._replace(text="Goodbye.")])
    page = show(answered(SEARCH, say("It says goodbye [terms.md, p. 1]. So [terms.md, p. 1]"), result=both))
    marked = [re.search("<mark>(.{7})", client.get(address).text)[1] for address, _ in links(page)]
    assert marked == ["Goodbye", "Refunds"]


def test_a_search_after_the_answer_makes_no_link(show):
    run = answered(say("Five days [terms.md, page 1]."), SEARCH, say("As I said.")).say("Sure?")
    assert links(show(run)) == []


@pytest.mark.parametrize("result", ["Text", {"passages": [1, {"file": "terms.md", "page": "1"}]}])
def test_a_result_that_a_hook_or_a_fork_has_reshaped_makes_no_link(show, result):
    assert links(show(answered(SEARCH, say("[terms.md, page 1]"), result=result))) == []


def test_only_what_a_hook_left_of_a_search_can_be_cited(show):
    answer, left = say("[terms.md, page 1] [退款.txt, page 1]"), citations.search_result(SHOP, FOUND[2:])
    page = show(answered(SEARCH, answer, hook=lambda _: left, hooks={"after_tool": "check"}))
    assert [words for _, words in links(page)] == ["退款.txt, page 1"]


def test_a_citation_opens_its_page_as_it_was_with_the_passage_marked(show, client):
    page = show(answered(SEARCH, say("Five days [terms.md, page 1].")))
    registry.change(Skill.objects.get(), SHOP.hash, {"references/terms.md": b"No refunds."})
    [(address, _)] = links(page)
    for headers in ({}, {"HX-Request": "true"}):
        text = client.get(address, headers=headers).text
        assert "Welcome.\n\n<mark>Refunds &lt;take&gt; five days.</mark>\n\nGoodbye." in text
        assert ("shop v1" in text, "<html" in text) == (True, not headers)
    missing = [(1, 1), (999, 1), (int(address.split("/")[-3]), 0), (int(address.split("/")[-3]), 4)]
    assert {page.get("citation", *each).status_code for each in missing} == {404}


def test_a_chat_user_opens_only_what_was_cited_to_them_and_as_the_guards_leave_it(show, client):
    guard = {"at": "output", "matches": "five", "action": "redact"}
    page = show(answered(SEARCH, say("Soon [terms.md, page 1]."), guards=[guard]), is_chat=True)
    publishing.publish(page.session.version)
    [address] = re.findall(r'href="([^"]+)" class="citation"', client.get(f"/chat/{page.session.pk}/").text)
    assert address.startswith("/chat/")
    shown = client.get(address).text
    assert re.search("<mark>Refunds &lt;take&gt; .*days", shown)
    assert not re.search("five|Welcome|references/|shop", shown)
    assert client.get(address.removesuffix("1/") + "2/").status_code == 404
