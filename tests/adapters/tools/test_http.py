import gzip
import json

import pytest

from agents_app.adapters.tools import http
from agents_app.adapters.tools.addresses import AddressRules
from agents_app.adapters.tools.errors import MAX_RESPONSE_BYTES, ToolError
from agents_app.engine.spec import HttpTool
from agents_app.runtime.tools.toolbox import Toolbox
from tests.support.site import Site
from tests.support.tools import call

KEY = "sk-live/0123456789"
SECRETS = {"Authorization": f"Bearer {KEY}"}


def tool(url, **fields):
    return HttpTool(kind="http", name="act", url=url, **fields)


async def send(url, arguments=None, *, rules=None, **fields):
    return await http.call(tool(url, **fields), arguments or {}, SECRETS, rules or AddressRules())


async def test_a_get_fills_the_address_and_puts_the_rest_in_the_query(site):
    arguments = {"city": "São Paulo/SP?x=1#y", "tags": ["a&b", "c"], "exact": True, "unset": None}
    await send(site.url + "/weather/{city}?units=si", arguments)
    target = "/weather/S%C3%A3o%20Paulo%2FSP%3Fx%3D1%23y?units=si&tags=a%26b&tags=c&exact=true"
    assert site.visits[0].target == target


async def test_a_post_sends_the_rest_as_json_with_both_kinds_of_header(site):
    site.answer("/trips/7", {"booked": "東京"})
    result = await send(
        site.url + "/trips/{id}", {"id": 7, "seats": 2}, method="POST", headers={"X-App": "r"}
    )
    (visit,) = site.visits
    assert (result, json.loads(visit.body)) == ({"booked": "東京"}, {"seats": 2})
    assert (visit.headers["X-App"], visit.headers["Authorization"]) == ("r", f"Bearer {KEY}")


@pytest.mark.parametrize("value", ["..", "a/../b", "..\\admin", "", None])
async def test_an_argument_cannot_lead_to_another_path(site, value):
    with pytest.raises(ToolError, match="part of the address"):
        await send(site.url + "/users/{id}/profile", {"id": value})
    assert not site.visits


async def test_an_argument_cannot_replace_what_the_address_fixes(site):
    with pytest.raises(ToolError, match="set by the tool's address"):
        await send(site.url + "/?account=1", {"account": 2})


async def test_a_failure_gives_the_status_and_the_servers_words_without_the_secret(site):
    site.answer("/", {"error": f"bad key {KEY}"}, status=401)
    with pytest.raises(ToolError) as caught:
        await send(site.url)
    assert str(caught.value) == 'HTTP 401 Unauthorized: {"error": "bad key [secret]"}'


@pytest.mark.parametrize("echo", [KEY, f"Bearer {KEY}", "sk-live%2F0123456789", r"sk-live\/0123456789"])
async def test_a_secret_that_comes_back_is_masked(site, echo):
    site.answer("/", f"you sent {echo}.")
    assert await send(site.url) == "you sent [secret]."


@pytest.mark.parametrize(
    ("body", "content_type", "expected"),
    [
        ('\ufeff{"a": "é"}'.encode(), "text/plain", {"a": "é"}),
        ('{"a": "é"}'.encode("utf-16"), "application/json", {"a": "é"}),
        ("café".encode("latin-1"), "text/plain; charset=iso-8859-1", "café"),
        (b"{not json", "application/json", "{not json"),
        (b"\x89PNG\x00", "image/png", "[5 bytes of image/png, which is not text]"),
        (b"", "text/plain", {"status": 200}),
    ],
)
async def test_an_answer_is_read_as_servers_really_send_it(site, body, content_type, expected):
    site.answer("/", body, headers={"Content-Type": content_type})
    assert await send(site.url) == expected


@pytest.mark.parametrize("headers", [{}, {"Content-Length": None}, {"Content-Encoding": "gzip"}])
async def test_an_answer_past_the_limit_is_refused(site, headers):
    body = b"x" * (MAX_RESPONSE_BYTES + 1)
    site.answer("/", gzip.compress(body) if "Content-Encoding" in headers else body, headers=headers)
    with pytest.raises(ToolError, match="larger than the limit of 10 MB"):
        await send(site.url)


async def test_headers_follow_a_redirect_within_the_origin_and_no_further(site):
    with Site() as other:
        site.redirect("/", "/moved")
        site.redirect("/moved", other.url)
        other.redirect("/", site.url + "/back")
        await send(site.url, rules=AddressRules(allows=lambda host, address: True))
    assert ["Authorization" in visit.headers for visit in site.visits] == [True, True, False]
    assert "Authorization" not in other.visits[0].headers


async def test_a_redirect_to_another_private_origin_is_refused(site):
    with Site() as other:
        site.redirect("/", other.url)
        with pytest.raises(ToolError, match="not allowed"):
            await send(site.url)
    assert not other.visits


async def test_a_post_is_never_sent_again_for_a_redirect(site):
    site.redirect("/", "/again", status=307)
    with pytest.raises(ToolError, match="never sent a second time"):
        await send(site.url, method="POST")
    assert len(site.visits) == 1


@pytest.fixture
def impatient(db, site):
    """Built here, outside the event loop, since that asks the database."""
    return [Toolbox([tool(site.url, method=method, timeout=0.05)]) for method in ("GET", "POST")]


async def test_a_time_out_says_whether_the_call_may_have_taken_effect(site, impatient):
    site.answer("/", hang=True)
    read, write = impatient
    assert (await call(read, "act")).error == "The tool timed out: it gave no result in 0.05 s."
    assert (await call(write, "act")).error.endswith("It may still have taken effect.")
