import pytest

from agents_app.engine.trace.search import MAX_QUERY_LENGTH, Query


@pytest.mark.parametrize(
    ("shown", "written"),
    [
        ("Tokyo: light rain", "**Tokyo:** light *rain*"),
        ("东京：小雨", "**东京**：小雨"),
        ("see the policy first", "see [the policy](https://example.test/p) first"),
        ("call get_order now", "call `get\\_order` now"),
        ("tea milk", "1. tea\n2. milk"),
        ("tea milk", "- tea\\n- milk"),
        ("City Sky Oslo snow", "| City | Sky |\n|---|---|\n| Oslo | snow |"),
        ("sky rain temperature 18 °C", '{"sky": "rain", "temperature": "18 \\u00b0C"}'),
        ("tea & milk", "tea &amp; milk"),
        ("light ra…", "light rain"),
        ("ΟΔΟΣ", "οδος"),
        ("{}", "it is {}"),
    ],
)
def test_text_is_found_as_a_page_shows_it(shown, written):
    assert Query(shown).find(written)


@pytest.mark.parametrize(
    ("wanted", "written"),
    [("15", "1.5"), ("-5", "5"), ("C++", "C"), ("a.c", "abc"), ("no rain", "norain"), ("**", "a")],
)
def test_other_text_is_not_found(wanted, written):
    assert Query(wanted).find(written) is None


def test_a_match_gives_its_place_in_the_original():
    text = "İstanbul and **Tōkyō**: rain"
    start, end = Query("tōkyō: rain").find(text)
    assert text[start:end] == "Tōkyō**: rain"


@pytest.mark.parametrize("unit", ["😀", "é ", "a"])
def test_the_longest_query_works_on_a_text_that_nearly_matches_everywhere(unit):
    wanted = (unit * MAX_QUERY_LENGTH)[: MAX_QUERY_LENGTH - 1] + "z"
    assert Query(wanted).find(unit * 50_000) is None
    assert Query(wanted).find(unit * 50_000 + wanted)
