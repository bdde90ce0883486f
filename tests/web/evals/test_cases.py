"""Sets, and the form for a case."""

import html
import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from agents_app.adapters.files import evals
from agents_app.engine.evals import checks
from agents_app.engine.evals.cases import parse_case
from agents_app.models import EvalSet
from agents_app.runtime import blobs
from agents_app.runtime.evals import sets
from agents_app.web.evals.forms.checks import CHECKS
from tests.support.markup import filled_in
from tests.support.session_pages import text_of

EVERY_CHECK = [
    {"contains": "<b>30</b>\ndays"},
    {"not_contains": "90"},
    *({"equals": value} for value in ("1042", 1042, "", " a ", None, False, {"a": [1]})),
    {"matches": r" \d+ "},
    {"similar_to": "Hello", "at_least": 0, "averaged": True},
    {"judge": "Polite."},
    {"agrees_with": "Yes."},
    {"calls": "refund", "with": {"order": 1042, "text": "1042", "lines": "a\nb", "blank": "", "none": None}},
    {"never_calls": "refund"},
    {"delegates_to": "policy"},
    {"order": ["refund", "policy", "refund"]},
    {"trajectory": []},
    {
        "trajectory": [{"calls": "refund", "with": {"order": 1}}],
        "match": "any_order",
        "ignore_arguments": True,
    },
    {"state": "rule", "equals": None},
    {"max_model_calls": 0},
    {"max_cost": 0.00001},
    {"max_seconds": 1500.5},
]
EVERYTHING = {
    "name": "Everything",
    "state": {"tier": "gold", "cart": {"items": [1]}},
    "tools": {
        "refund": {"result": {"id": "R-1", "paid": 3}, "state": {"done": True}},
        "nested": {"result": {"rows": [1]}, "files": [{"name": "a.csv", "text": "1", "fetched": True}]},
        "nothing": {"result": None},
        "broken": {"error": "Down."},
    },
    "simulated_user": "You are in a hurry.",
    "turns": [
        {"message": "\nTwo\nlines ", "expect": EVERY_CHECK},
        {
            "message": "",
            "files": [{"name": "note.txt", "text": "Again."}],
            "approve": False,
            "decisions": [
                {"on": "refund", "arguments": {"order": 2}},
                {"on": "x", "approve": False, "reason": "No."},
            ],
        },
    ],
    "recorded": [{"tool": "refund", "arguments": {"order": 7}, "result": "Paid."}],
}


def add(eval_set, *documents):
    rows = sets.add_cases(eval_set, map(parse_case, documents))
    return f"/evals/{eval_set.pk}/cases/{rows[0].pk}/"


def test_a_set_is_created_renamed_exported_and_deleted(client, eval_set):
    tab = f"/teams/{eval_set.team_id}/evals/"
    assert "needs a name" in client.post(f"{tab}new/", {"name": " "}, follow=True).text
    address = client.post(f"{tab}new/", {"name": "Gifts"}).url
    client.post(f"{address}rename/", {"name": "Gifts & <cards>"})
    add(EvalSet.objects.last(), {"message": "Hi"})
    assert "Gifts &amp; &lt;cards&gt;" in client.get(tab).text
    exported = client.get(f"{address}export/")
    assert "gifts-cards.yaml" in exported["Content-Disposition"]
    assert evals.from_upload("a.yaml", exported.content).check() == sets.as_file(EvalSet.objects.last())
    for each in (address, f"/evals/{eval_set.pk}/"):
        client.post(f"{each}delete/")
    assert "Know whether a change made this team better" in client.get(tab).text


def test_the_form_has_every_field_of_every_check():
    assert {checks.kind_of(each) for each in EVERY_CHECK} == CHECKS.kinds.keys() == checks.KINDS.keys()
    for key, check in checks.KINDS.items():
        assert list(CHECKS.kinds[key].fields) == [f.alias or name for name, f in check.model_fields.items()]


def test_saving_a_case_unchanged_changes_nothing(client, eval_set):
    address = add(eval_set, EVERYTHING)
    controls, stored = filled_in(client.get(address)), eval_set.cases.get().document
    assert client.post(address, controls).status_code == 302
    assert eval_set.cases.get().document == stored
    client.post(address, {**controls, "forgets_recorded": "on"})
    assert eval_set.cases.get().spec.recorded == []


def test_a_new_case_needs_only_a_message_and_is_offered_the_teams_names(client, eval_set):
    page = client.get(address := f"/evals/{eval_set.pk}/cases/new/")
    offered = dict(re.findall(r'<datalist id="known-([\w-]+)">(.*?)</datalist>', page.text))
    names = {key: re.findall(r'value="(.*?)"', options) for key, options in offered.items()}
    assert [names[key] for key in ("tools", "agents", "keys", "arguments")] == [
        ["refund"],
        ["desk", "policy"],
        ["rule"],
        ["order"],
    ]
    assert client.post(address, {**filled_in(page), "turns-0-message": "Hi", "another": ""}).url == address
    assert eval_set.cases.get().document == {"name": "Hi", "message": "Hi"}


@pytest.mark.parametrize(
    ("changes", "error"),
    [
        ({"turns-0-message": [" "]}, "Write the user’s message"),
        ({"turns-0-expect-0-matches": ["("]}, "This is not valid: missing )"),
        ({"turns-0-expect-1-calls": [""]}, "This field is required"),
        ({"turns-0-expect-1-calls": ["two words"]}, "must be 1 to 64 letters"),
        ({"turns-0-expect-2-max_model_calls": ["1.5"]}, "multiple of step size 1"),
        ({"tools-1-tool": ["a"]}, "a has two stand-ins"),
        ({"state-name": [""]}, "Each state key needs a name"),
        ({"name": ["x" * 201]}, "at most 200 characters"),
    ],
)
def test_an_error_is_shown_once_and_nothing_typed_is_lost(client, eval_set, changes, error):
    expect = [{"matches": "x"}, {"calls": "refund", "with": {"order": 1}}, {"max_model_calls": 2}]
    case = {"message": "Hi", "expect": expect, "state": {"a": 1}, "tools": {"a": {}, "b": {"error": "No."}}}
    typed = filled_in(client.get(address := add(eval_set, case))) | changes
    page = client.post(address, typed)
    assert (error in text_of(page.text), page.text.count('class="errorlist"')) == (True, 1)
    assert filled_in(page) | {"csrfmiddlewaretoken": ""} == typed | {"csrfmiddlewaretoken": ""}
    assert eval_set.cases.get().spec == parse_case(case)


def test_an_attached_file_outlasts_an_error_in_the_form(client, eval_set):
    typed = filled_in(client.get(address := f"/evals/{eval_set.pk}/cases/new/"))
    upload = SimpleUploadedFile("photo.png", b"\x89PNG")
    refused = client.post(address, {**typed, "turns-0-files": upload, "name": "x" * 201})
    assert "photo.png 4 bytes" in text_of(refused.text)
    assert client.post(address, {**filled_in(refused), "name": "Photo"}).status_code == 302
    (file,) = eval_set.cases.get().spec.files
    assert (file.name, blobs.read(file.hash)) == ("photo.png", b"\x89PNG")


def test_a_case_whose_form_the_server_would_refuse_gets_none(client, eval_set):
    turn = {"message": "Hi", "expect": [{"contains": "a"}] * 100}
    page = client.get(add(eval_set, {"turns": [turn] * 20}))
    assert ("too many parts for a form" in page.text, "case-form" in page.text) == (True, False)


def test_a_large_set_is_paged_and_searched_with_the_same_queries(client, eval_set, django_assert_num_queries):
    add(eval_set, *({"message": f"Order {n}.", "expect": [{"never_calls": "refnud"}]} for n in range(1000)))
    address = f"/evals/{eval_set.pk}/"
    for query, rows in [("", 50), ("?page=20", 50), ("?q=ORDER+77", 11), ("?q=%00order+999", 1)]:
        with django_assert_num_queries(7):
            page = client.get(address + query)
        assert text_of(page.text).count("Did you mean “refund”?") == rows
    last = eval_set.cases.last().pk
    assert client.post(f"{address}cases/{last}/delete/").url == f"{address}?page=20#case-{last}"
    assert eval_set.cases.count() == 999


def test_a_stored_file_is_previewed_and_downloaded_only_while_a_case_has_it(client, eval_set):
    case = parse_case({"name": "A", "message": "Hi", "files": [{"name": "a.csv", "text": "x;y\n1;2"}]})
    [row] = sets.add_cases(eval_set, [case])
    page = client.get(f"/evals/{eval_set.pk}/cases/{row.pk}/").text
    download, preview = map(html.unescape, re.search(r'"about" href="(.+?)" hx-get="(.+?)"', page).groups())
    assert "<td>1</td><td>2</td>" in client.get(preview).text
    assert client.get(download).content == b"x;y\n1;2"
    row.delete()
    assert [client.get(url).status_code for url in (preview, download, "/evals/file/?hash=%00")] == [404] * 3
