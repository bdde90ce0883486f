import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents_app.engine import search
from agents_app.engine.search import Query


def finds(typed, text):
    stored = set(search.terms(text))
    wanted = [term for word in Query.parse(typed).words for term in word.terms]
    return bool(wanted) and all(
        any(each.startswith(term.text) for each in stored) if term.is_prefix else term.text in stored
        for term in wanted
    )


@pytest.mark.parametrize(
    ("typed", "text", "marked"),
    [
        ("REFUND", "It was refunded.", ["refunded"]),
        ("1042", "See R-1042, or ORD1042.", ["1042", "1042"]),
        ("r-1042", "See R-1042.", ["R-1042"]),
        ("order", "get_order", ["order"]),
        ("example.com", "ada@example.com", ["example.com"]),
        ("don't", "I don’t.", ["don’t"]),
        ("zurich strasse", "Straße in Zu\u0308rich", ["Straße", "Zu\u0308rich"]),
        ("łódź", "LODZ", ["LODZ"]),
        ("istanbul", "İSTANBUL", ["İSTANBUL"]),
        ("ΟΔΟΣ", "η οδός", ["οδός"]),
        ("возврат", "Возврата нет", ["Возврата"]),
        ("退款", "我想申请退款。", ["退款"]),
        ("款", "我想申请退款。", ["款"]),
        ("申请退款 1042", "订单１０４２申请退款", ["１０４２申请退款"]),
        ("サーバー", "ｻｰﾊﾞｰが落ちた", ["ｻｰﾊﾞｰ"]),
        ("환불", "환불을 원해요", ["환불"]),
        ("คืนเงิน", "ขอคืนเงินครับ", ["คืนเงิน"]),
        ("वापसी", "धन वापसी चाहिए", ["वापसी"]),
        ("مرحبا", "مَرْحَبًا بك", ["مَرْحَبًا"]),
        ("👍", "Fine👍🏽", ["👍🏽"]),
        ('"NOT" (a OR b)*', "a or b, not c", ["a", "or", "b", "not"]),
        ("f" * 64, "f" * 64, ["f" * 64]),
    ],
)
def test_a_word_is_found_and_marked(typed, text, marked):
    query = Query.parse(typed)
    assert finds(typed, text)
    assert query.count_in(text) == len(query.words)
    assert [text[start:end] for start, end in query.spans(text)] == marked


@pytest.mark.parametrize(
    ("typed", "text"),
    [
        ("104", "R-1042"),
        ("R-1042", "R-1043 and 1042"),
        ("退款", "退货，付款"),
        ("申请退款", "申请退货，请退还，退款"),
        ("refun*", "refund"),
        ("cat OR dog", "cat"),
        ("ガス", "カス"),
        ("***", "***"),
    ],
)
def test_something_else_is_not_found(typed, text):
    assert not finds(typed, text)


@given(st.text(st.characters(exclude_categories=["Cs"])))
def test_any_text_finds_itself_by_terms_that_need_no_escaping(text):
    query = Query.parse(text)
    assert finds(text, text) or not query.words
    assert all(0 <= start < end <= len(text) for start, end in query.spans(text))
    for term in search.terms(text):
        assert not term.startswith("_")
        assert all(each.islower() or each in "_0123456789" for each in term if each.isascii())


@pytest.mark.parametrize("text", ["word R-1042, " * 50, "".join(map(chr, range(0x4E00, 0x5000)))])
def test_splitting_loses_no_term(text):
    pieces = list(search.split(text, 100))
    assert max(map(len, pieces)) <= 100
    assert {term for piece in pieces for term in search.terms(piece)} == set(search.terms(text))
