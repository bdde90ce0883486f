"""Builders of small PDF, DOCX and picture files."""

import struct
import zlib
from io import BytesIO
from xml.sax.saxutils import escape
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from pypdf import PdfWriter

PAGE_BREAK = object()

_WORD = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"


def pdf(*pages: str, password: str | None = None) -> bytes:
    """A page for each text, in any script. A page with no text is like a scanned one.

    An empty `password` makes a file that is encrypted, but opens without one.
    """
    codes = {letter: code for code, letter in enumerate(sorted(set("".join(pages))), 1)}
    mapping = "".join(
        f"<{code:04x}> <{letter.encode('utf-16-be').hex()}>\n" for letter, code in codes.items()
    )
    kids = " ".join(f"{5 + 2 * number} 0 R" for number in range(len(pages)))
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Count {len(pages)} /Kids [{kids}] >>",
        "<< /Type /Font /Subtype /Type0 /BaseFont /Helvetica /Encoding /Identity-H /ToUnicode 4 0 R "
        "/DescendantFonts [<< /Type /Font /Subtype /CIDFontType2 /BaseFont /Helvetica /DW 500 >>] >>",
        _stream(f"begincmap\n{len(codes)} beginbfchar\n{mapping}endbfchar\nendcmap"),
    ]
    for number, page in enumerate(pages):
        lines = ("".join(f"{codes[letter]:04x}" for letter in line) for line in page.splitlines())
        objects += [
            f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 595 842] /Contents {6 + 2 * number} 0 R "
            "/Resources << /Font << /F1 3 0 R >> >> >>",
            _stream(f"BT /F1 11 Tf 14 TL 50 790 Td {' T* '.join(f'<{line}> Tj' for line in lines)} ET"),
        ]
    file, places = BytesIO(), []
    file.write(b"%PDF-1.4\n")
    for number, body in enumerate(objects, 1):
        places.append(f"{file.tell():010} 00000 n \n")
        file.write(f"{number} 0 obj\n{body}\nendobj\n".encode())
    size = len(objects) + 1
    table = f"xref\n0 {size}\n0000000000 65535 f \n{''.join(places)}"
    file.write(f"{table}trailer\n<< /Size {size} /Root 1 0 R >>\nstartxref\n{file.tell()}\n%%EOF\n".encode())
    if password is not None:
        writer = PdfWriter(clone_from=file)
        writer.encrypt(password, owner_password="owner", algorithm="AES-128")
        writer.write(file := BytesIO())
    return file.getvalue()


def docx(*blocks) -> bytes:
    """A block is a paragraph, a heading that starts with "# ", a table as a list of rows, or PAGE_BREAK."""
    file = BytesIO()
    with ZipFile(file, "w") as archive:
        body = "".join(map(_block, blocks))
        xml = f'<w:document xmlns:w="{_WORD}"><w:body>{body}</w:body></w:document>'
        archive.writestr(ZipInfo("word/document.xml"), xml, ZIP_DEFLATED)  # undated, so that it never differs
    return file.getvalue()


def png(width: int = 8, height: int = 8, colour: tuple[int, int, int] = (200, 30, 30)) -> bytes:
    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
    pixels = chunk(b"IDAT", zlib.compress((b"\0" + bytes(colour) * width) * height))
    return b"\x89PNG\r\n\x1a\n" + header + pixels + chunk(b"IEND", b"")


def _stream(content: str) -> str:
    return f"<< /Length {len(content)} >>\nstream\n{content}\nendstream"


def _block(block) -> str:
    if block is PAGE_BREAK:
        return '<w:p><w:r><w:br w:type="page"/></w:r></w:p>'
    if isinstance(block, list):
        rows = ("".join(f"<w:tc>{_block(cell)}</w:tc>" for cell in row) for row in block)
        return f"<w:tbl>{''.join(f'<w:tr>{row}</w:tr>' for row in rows)}</w:tbl>"
    style = '<w:pPr><w:pStyle w:val="Heading1"/></w:pPr>' if block.startswith("# ") else ""
    text = escape(block.removeprefix("# ")).replace("\f", '</w:t><w:br w:type="page"/><w:t>')
    return f"<w:p>{style}<w:r><w:t>{text}</w:t></w:r></w:p>"
