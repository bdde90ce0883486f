import gzip
import json
from urllib.parse import parse_qsl

import pytest
from django.test import RequestFactory

from agents_app.adapters.tools import http
from agents_app.adapters.tools.addresses import AddressRules
from agents_app.adapters.tools.errors import MAX_RESPONSE_BYTES, ToolError
from agents_app.engine.media import FORM, MULTIPART
from agents_app.engine.team.spec import HttpTool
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


async def post(site, content_type, arguments, header="Content-Type"):
    await send(site.url, arguments, method="POST", headers={header: content_type})
    return site.visits[-1]


ORDER = {
    "To": "+1 555 & é",
    "tags": ["a", "b"],
    "paid": True,
    "amount": 7.0,
    "unset": None,
    "metadata": {"order": 6, "codes": ["x", "y"]},
    "items": [{"price": "p1"}, {"price": "p2", "gift": False}],
}
ORDER_FIELDS = [
    ("To", "+1 555 & é"),
    ("tags", "a"),
    ("tags", "b"),
    ("paid", "true"),
    ("amount", "7"),
    ("metadata[order]", "6"),
    ("metadata[codes][0]", "x"),
    ("metadata[codes][1]", "y"),
    ("items[0][price]", "p1"),
    ("items[1][price]", "p2"),
    ("items[1][gift]", "false"),
]


@pytest.mark.parametrize(
    ("header", "content_type", "charset"),
    [
        ("Content-Type", FORM, "utf-8"),
        ("content-type", f"{FORM}; charset=UTF-8", "utf-8"),
        ("CONTENT-TYPE", f'{FORM.upper()} ;Charset="ISO-8859-1"', "latin-1"),
    ],
)
async def test_a_tool_that_declares_a_form_sends_one(site, header, content_type, charset):
    visit = await post(site, content_type, ORDER, header)
    assert visit.headers.get_all("Content-Type") == [content_type]
    assert parse_qsl(visit.body.decode("ascii"), encoding=charset) == ORDER_FIELDS


@pytest.mark.parametrize("content_type", [MULTIPART, "Multipart/Form-Data; boundary=pasted"])
@pytest.mark.parametrize(("arguments", "fields"), [(ORDER, ORDER_FIELDS), ({}, [])])
async def test_a_multipart_form_names_the_boundary_that_it_uses(site, content_type, arguments, fields):
    visit = await post(site, content_type, arguments, "content-type")
    (sent_type,) = visit.headers.get_all("Content-Type")
    request = RequestFactory().generic("POST", "/", visit.body, sent_type)
    assert [(name, value) for name, values in request.POST.lists() for value in values] == fields
    assert visit.body.endswith(f"--{sent_type.partition('boundary=')[2]}--\r\n".encode())


@pytest.mark.parametrize(
    ("content_type", "body"),
    [
        ("application/xml", "<é/>".encode()),
        ("text/plain; charset=iso-8859-1", "<é/>".encode("latin-1")),
        ("application/merge-patch+json", '{"note": "<é/>"}'.encode()),
        ("application/x-amz-json-1.1", '{"note": "<é/>"}'.encode()),
    ],
)
async def test_json_is_sent_only_under_a_type_of_json(site, content_type, body):
    visit = await post(site, content_type, {"note": "<é/>"})
    assert (visit.headers["Content-Type"], visit.body) == (content_type, body)


@pytest.mark.parametrize(
    ("content_type", "arguments", "cause"),
    [
        ("text/csv", {"a": "1", "b": "2"}, "one text argument"),
        ("application/xml", {"order": {"id": 1}}, "one text argument"),
        (f"{FORM}; charset=iso-8859-1", {"city": "京都"}, "“京” cannot be written in iso-8859-1"),
        (f"{FORM}; charset=utf-9", {"city": "Kyoto"}, "“utf-9”, which is unknown"),
    ],
)
async def test_arguments_that_the_format_cannot_hold_are_not_sent(site, content_type, arguments, cause):
    with pytest.raises(ToolError, match=cause):
        await post(site, content_type, arguments)
    assert not site.visits


async def test_a_whole_number_has_no_decimal_point_in_an_address(site):
    await send(site.url + "/trips/{id}", {"id": 7.0, "seats": 2.0, "price": 2.5})
    assert site.visits[0].target == "/trips/7?seats=2&price=2.5"


@pytest.mark.parametrize("status", [201, 303])
async def test_an_answer_that_only_points_to_what_was_made_is_a_success(site, status):
    site.redirect("/", "/orders/7", status=status)
    assert await send(site.url, method="POST") == {"status": status, "location": "/orders/7"}
    assert len(site.visits) == 1
