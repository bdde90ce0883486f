import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents_app.adapters.documents import index

DOCUMENTS = {
    "references/returns.md": [
        "# Returns\n\n## Time limit\n\n"
        "An order can be returned within 30 days, if it is unworn and in its box.\n\n"
        "## Refunds\n\nWe reim-\nburse the card that was charged, five working days after the parcel arrives."
    ],
    "references/shipping.pdf": [
        "Parcels leave on weekdays.",
        "Delivery to the islands costs £12 (code Z-204).",
    ],
    "references/rates.csv": ["Our rates;\nzone;fee\nnorth;4\n", "Zürich;19\n"],
    "references/手册.docx": ["员工每年有十五天带薪年假。", "差旅费用须在三十天内报销，并附上发票。"],
    "references/hilfe.txt": ["Die Rücksendung ist kostenlos."],
    **{f"references/notes/{n}.txt": [f"What is the order of item {n}? How do I know?"] for n in range(8)},
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    with index.Writer(path := tmp_path_factory.mktemp("an index?#") / "index") as writer:
        for file, pages in DOCUMENTS.items():
            writer.add(file, pages)
        writer.finish()
    return path


@pytest.mark.parametrize(
    ("query", "file", "page", "words"),
    [
        ("How do I go about returning an order?", "returns.md", 1, "30 days"),
        ("when are cards reimbursed", "returns.md", 1, "## Refunds"),
        ("Is it delivered to my island?", "shipping.pdf", 2, "£12"),
        ("z-204", "shipping.pdf", 2, "Z-204"),
        ("ZURICH", "rates.csv", 2, "19"),
        ("请问出差的费用怎么报销？", "手册.docx", 2, "三十天"),
        ("年假", "手册.docx", 1, "十五天"),
        ("Rucksendungen", "hilfe.txt", 1, "kostenlos"),
        ('NOT "islands" OR (title:* NEAR', "shipping.pdf", 2, "islands"),
    ],
)
def test_the_best_passage_comes_first(built, query, file, page, words):
    best = index.search(built, query)[0]
    assert (best.file, best.page, words in best.text) == (f"references/{file}", page, True)


def test_a_row_of_a_table_comes_with_its_header_and_a_section_by_itself(built):
    assert index.search(built, "zurich")[0].heading == "zone;fee"
    assert "Refunds" not in index.search(built, "unworn")[0].text


@pytest.mark.parametrize("query", ["", "?!", "What is a xylophone?", "猫"])
def test_words_that_no_passage_has_find_nothing(built, query):
    assert index.search(built, query) == []


def test_in_a_large_index_common_words_rank_but_find_nothing_by_themselves(built, monkeypatch):
    monkeypatch.setattr(index, "_MAX_SCORED", 3)
    monkeypatch.setattr(index, "MAX_RESULTS", 2)
    found = index.search(built, "parcel order")
    assert {each.file for each in found} == {"references/returns.md", "references/shipping.pdf"}
    assert len(index.search(built, "order")) == 2


def test_of_only_common_words_the_least_common_decides_what_is_scored(tmp_path, monkeypatch):
    for name in ("_COMMON", "_MAX_SCORED", "MAX_RESULTS"):
        monkeypatch.setattr(index, name, 2)
    with index.Writer(path := tmp_path / "index") as writer:
        writer.add("a.txt", [*["box"] * 12, *["van"] * 3])
        writer.finish()
    assert [each.text for each in index.search(path, "box van")] == ["van", "van"]


@given(st.text() | st.text('"*^:(){}-+_ \0\ud800aORNT退'))
def test_any_text_is_a_query(built, query):
    assert len(index.search(built, query)) <= index.MAX_RESULTS
