import subprocess
from unittest.mock import patch

import pytest

from agents_app.adapters.documents import formats
from agents_app.adapters.documents.extraction import Extractor
from agents_app.adapters.documents.formats import Limits, UnreadableDocument
from agents_app.adapters.documents.pages import PAGE_LENGTH
from tests.support.documents import PAGE_BREAK, docx, pdf, png


@pytest.fixture(scope="module")
def extractor():
    with Extractor(Limits(pages=5, unpacked=100_000, characters=10_000)) as extractor:
        yield extractor


def test_a_pdf_keeps_its_pages_and_their_numbers(extractor):
    document = extractor.extract("terms", pdf("Refunds take\nfive days.", "", "退款需要五天。"))
    assert document.media_type == formats.PDF
    assert document.pages == ("Refunds take\nfive days.", "", "退款需要五天。")


def test_a_pdf_with_only_an_owners_password_opens(extractor):
    assert extractor.extract("a.pdf", pdf("No copying.", password="")).pages == ("No copying.",)


def test_a_docx_keeps_its_headings_rows_and_page_breaks(extractor):
    table = [["Zone", "Days", "Fee"], ["EU", "", "4 €"], ["", "9", "R&D <free>"]]
    document = extractor.extract("Rates.DOCX", docx("# Rates", table, "After.", PAGE_BREAK, "Next."))
    assert document.pages == ("# Rates\nZone | Days | Fee\nEU | | 4 €\n| 9 | R&D <free>\nAfter.\n", "Next.")


def test_a_heading_that_holds_a_page_break_begins_the_next_page(extractor):
    assert extractor.extract("a.docx", docx("First.", "# \fRates", "Next.")).pages == (
        "First.\n",
        "# Rates\nNext.",
    )


@pytest.mark.parametrize(("name", "build"), [("a.pdf", pdf), ("a.docx", docx)])
def test_a_typeset_word_reads_as_it_is_typed(extractor, name, build):
    assert (
        extractor.extract(name, build("Con\ufb01\xaddential \u2f42件, 5 m²")).text
        == "Confidential 文件, 5 m²"
    )


def test_html_is_read_as_a_browser_shows_it(extractor):
    page = (
        "<meta charset=windows-1252><style>p {}</style><h2>Café</h2><ol><li><p>One<li>Two</ol>"
        "<table><tr><td colspan=2><p>a<p>b<td>c<tr><td>1<td>2<td>3</table><script>x</script>End"
    )
    expected = "## Café\n1. One\n2. Two\na b | | c\n1 | 2 | 3\nEnd"
    assert extractor.extract("a.htm", page.encode("cp1252")).text == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_text_is_cut_between_lines_and_needs_no_process(encoding):
    rows = "".join(f"{number};Zoë;{number * 7}\n" for number in range(1000))
    with patch.object(subprocess, "Popen", side_effect=AssertionError):
        document = Extractor().extract("rows.csv", rows.replace("\n", "\r\n").encode(encoding))
    assert (document.media_type, document.text, len(document.pages)) == ("text/csv", rows, 4)
    assert all(page.endswith("\n") and len(page) <= PAGE_LENGTH for page in document.pages)


def test_a_stray_nul_does_not_make_a_text_file_binary():
    assert Extractor().extract("log.txt", b"One\0 two").text == "One two"


@pytest.mark.parametrize(
    ("name", "data", "expected"),
    [
        ("photo.jpg", png(), "image/png"),
        ("paste", b"\xff\xd8\xff\xe0", "image/jpeg"),
        ("a.bin", b"RIFF\n\0\0\0WEBPVP8 ", "image/webp"),
        ("fake.png", b"<script>", formats.BINARY),
        ("letter", docx("Hello"), formats.DOCX),
        ("README", b"Hello", formats.TEXT),
        ("drawing.svg", b"<svg/>", "image/svg+xml"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_files_type_is_told_by_its_bytes_first(name, data, expected):
    assert formats.media_type(name, data) == expected


UNREADABLE = {
    "scan.pdf": (pdf("", ""), "scanned"),
    "secret.pdf": (pdf("Hidden", password="secret"), "locked"),
    "secret.docx": (b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), "locked"),
    "cut.pdf": (pdf("Hello")[:200], "damaged"),
    "empty.pdf": (b"", "damaged"),
    "cut.docx": (docx("Hello")[:60], "damaged"),
    "fake.png": (b"Hello", "damaged"),
    "sheet.xlsx": (docx("Hello"), "unsupported"),
    "old.csv": ("a\nZoë".encode("cp1252"), "not_utf8"),
    "long.pdf": (pdf(*"abcdef"), "too_many_pages"),
    "breaks.txt": (b"a\f" * 6, "too_many_pages"),
    "bomb.docx": (docx("a" * 100_000), "too_large"),
    "wordy.pdf": (pdf("a" * 6000, "b" * 6000), "too_large"),
}


@pytest.mark.parametrize("name", UNREADABLE)
def test_a_file_that_cannot_be_read_has_a_code_and_spoils_no_other(extractor, name):
    data, code = UNREADABLE[name]
    with pytest.raises(UnreadableDocument) as raised:
        extractor.extract(name, data)
    assert raised.value.code == code
    assert extractor.extract("next.pdf", pdf("Fine")).text == "Fine"


@pytest.mark.parametrize(
    ("limits", "code"), [(Limits(seconds=0.3), "out_of_time"), (Limits(memory=100 * 2**20), "out_of_memory")]
)
def test_a_parser_is_ended_at_its_caps_and_the_next_file_gets_a_new_one(limits, code):
    with Extractor(limits) as extractor:
        with pytest.raises(UnreadableDocument) as raised:
            extractor.extract("heavy.docx", docx(*["a"] * 200_000))
        assert raised.value.code == code
        assert extractor.extract("next.html", b"<p>Fine").text == "Fine"


def test_a_photo_in_another_format_is_told_which_formats_models_take():
    with pytest.raises(UnreadableDocument, match="only PNG, JPEG, GIF and WebP"):
        Extractor().extract("IMG_0001.HEIC", b"\0\0\0\x18ftypheic")
