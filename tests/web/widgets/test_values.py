import re
from datetime import datetime, timedelta, timezone

import pytest
from django.utils.html import strip_tags

from agents_app.web.templatetags.ui import local_time, markdown
from agents_app.web.widgets.values import Fields, Items, Layout, Table, Text, as_fields


def words(value):
    return " ".join(strip_tags(as_fields(value, with_json=False)).split())


def test_an_object_is_fields_and_a_list_of_similar_objects_is_a_table():
    node = Layout().node({"paid": True, "lines": [{"item": "Teapot", "count": 1}, {"item": "Cup"}]})
    table = Table(("item", "count"), ((Text("Teapot"), Text("1")), (Text("Cup"), None)), more=0)
    assert node == Fields((("paid", Text("true")), ("lines", table)), more=0)


@pytest.mark.parametrize(
    "rows", [[{"a": 1}, "text"], [{"a": 1}, {"b": 2}, {"c": 3}], [dict.fromkeys("abcdefghi", 1)], [{}, {}]]
)
def test_objects_that_would_make_a_poor_table_stay_a_list(rows):
    assert isinstance(Layout().node(rows), Items)


def test_empty_values_can_be_told_apart():
    value = {"a": None, "b": "", "c": [], "d": {}, "e": 0, "f": False}
    assert words(value) == "a null b empty c empty list d no fields e 0 f false"


def test_names_and_values_stay_text():
    html = as_fields({"<b>": [{"<i>": "<script>"}], "items": ["</dd>"]})
    assert not re.search("<b>|<i>|<script>", html)
    assert html.count("&lt;script&gt;") == html.count("&lt;/dd&gt;") == 2  # as a field, and in the JSON


def test_what_is_left_out_is_counted():
    assert words(list(range(1_000))).endswith("49 and 950 more items")
    assert words([{"n": n} for n in range(51)]).endswith("49 and 1 more row")
    assert words("x" * 5_000).endswith("x… and 1,000 more characters")
    assert words({"a": {"b": {"c": {"d": {"e": {"f": 1, "g": 2}}}}}}) == "a b c d e 2 fields"


def test_a_huge_value_gives_little_html():
    value = "long " * 2_000
    for _ in range(6):
        value = {f"key {n}": value for n in range(100)}
    html = as_fields(value)
    assert len(html) < 100_000
    assert "The rest is too long to show here." in html


def test_a_time_is_written_in_utc_for_the_browser_to_convert():
    time = datetime(2026, 3, 1, 0, 30, 5, tzinfo=timezone(timedelta(hours=9)))
    assert local_time(time, "clock") == (
        '<local-time datetime="2026-02-28T15:30:05+00:00" format="clock">15:30:05 UTC</local-time>'
    )


def test_a_markdown_image_is_a_labelled_link():
    html = markdown(
        "![<Sales> *chart*](https://example.com/c.png) [![logo](https://example.com/l.png)](/home)"
    )
    links = re.findall(r'<a href="([^"]*)"[^>]*>([^<]*)</a>', html)
    assert links == [("https://example.com/c.png", "Image: &lt;Sales&gt; chart"), ("/home", "Image: logo")]
    assert "<img" not in html
