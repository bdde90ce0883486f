"""Files as text: what a model is sent with a message, and what `list_files` and `read_file` give it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from agents_app.engine.files.references import PDF, File, size_text
from agents_app.engine.policy import patterns
from agents_app.engine.team.spec import TeamSpec
from agents_app.engine.text import counted, join_names, shorten

# In characters. A message carries this much of each file, and the rest is read by the page.
MAX_EXCERPT_LENGTH = 20_000
MAX_MESSAGE_EXCERPTS_LENGTH = 80_000


def label(file: File) -> str:
    """The line that tells a model of a file."""
    pages = f", {counted(file.pages, 'page')}" if file.pages > 1 else ""
    unreadable = f". Its content cannot be read. {file.error}" if file.error_code else ""
    return f"[File “{file.name}”, {file.type}, {size_text(file.size)}{pages}{unreadable}]"


def labelled(file: File, excerpt: str) -> str:
    """A file's excerpt between its label and a line that says whether there is more. It may have been cut."""
    if not file.pages:
        return label(file)
    if excerpt != file.excerpt or not file.excerpt_pages:
        end = "[There is more. Call read_file for each page.]"
    else:
        end = _ending(file, file.excerpt_pages)
    return "\n".join(filter(None, [label(file), excerpt.removesuffix("\n"), end]))


def quoted(file: File) -> str:
    """A file's excerpt for a remote agent, which has no way to read the rest."""
    if not file.excerpt:
        return f"[The content of “{file.name}” could not be sent.]"
    end = "" if file.excerpt_pages == file.pages else "[The rest could not be sent.]"
    return "\n".join(filter(None, [label(file), file.excerpt.removesuffix("\n"), end]))


def listing(files: Iterable[File]) -> list[dict[str, object]]:
    """The result of `list_files`."""
    return [
        {"name": file.name, "size": file.size, "type": file.type}
        | ({"pages": file.pages} if file.pages else {})
        | ({"unreadable": file.error} if file.error_code else {})
        for file in files
    ]


def no_such_file(files: Mapping[str, File], name: str) -> str:
    others = f"Your files are: {join_names(list(files))}." if files else "You have none."
    return f"You have no file “{shorten(name, 200)}”. {others}"


def read(file: File, pages: Sequence[str], page: int | None, redacted: Sequence[str]) -> str:
    """The result of `read_file`: one page, or by default as many of the first as an excerpt has.

    A file that fits whole is given as it is, so that a workflow can pass it on. `redacted` are patterns.
    """
    first = page or 1
    last = page or max(1, _pages_that_fit(pages, MAX_EXCERPT_LENGTH))
    text: str = patterns.redact(redacted, _joined(file, pages, first, last, redacted))
    return text if (first, last) == (1, len(pages)) else f"{text}\n{_ending(file, last)}"


def whole(file: File, pages: Sequence[str], redacted: Sequence[str]) -> str:
    return str(patterns.redact(redacted, _separator(file).join(pages)))


def first_pages(pages: Sequence[str]) -> Sequence[str]:
    """All that `with_excerpt` needs of a file's pages."""
    return pages[: _pages_that_fit(pages, MAX_EXCERPT_LENGTH) + 1]


def with_excerpt(file: File, pages: Sequence[str], spec: TeamSpec, among: int = 1) -> File:
    """The reference with the text that a model is sent. It arrives `among` this many files with text."""
    redacted = [guard.matches for guard in spec.all_guards if (guard.at, guard.action) == ("input", "redact")]
    shown = _pages_that_fit(pages, min(MAX_EXCERPT_LENGTH, MAX_MESSAGE_EXCERPTS_LENGTH // among))
    return replace(file, excerpt=_joined(file, pages, 1, shown, redacted), excerpt_pages=shown)


def with_matches(file: File, pages: Sequence[str], spec: TeamSpec) -> File:
    """Search the whole text once for each of the team's guards, so that the engine never has to."""
    wanted = dict.fromkeys(guard.matches for guard in spec.all_guards if guard.matches not in file.matches)
    found = (pattern for pattern in wanted if patterns.is_in_pages(pattern, pages, _separator(file)))
    return replace(file, matches=(*file.matches, *found))


def _pages_that_fit(pages: Sequence[str], room: int) -> int:
    for number, page in enumerate(pages):
        if (room := room - max(len(page), 100)) < 0:  # Even an empty page of a PDF has a heading.
            return number
    return len(pages)


def _joined(file: File, pages: Sequence[str], first: int, last: int, redacted: Sequence[str]) -> str:
    """These pages as one text. Where that parts them from a neighbour, a match across the two is redacted."""

    def part(start: int, end: int) -> str:
        before, after = pages[start - 2] if start > 1 else "", pages[end] if end < len(pages) else ""
        text, between = "".join(pages[start - 1 : end]), _separator(file)
        return patterns.redact_across(redacted, before + between, text, between + after)

    if file.type != PDF or len(pages) == 1:
        return part(first, last)
    return "\n\n".join(f"[Page {n}]\n{part(n, n) or '(no text)'}" for n in range(first, last + 1))


def _separator(file: File) -> str:
    """What stands between two pages. Except in a PDF, the pages add up to the text."""
    return "\n" if file.type == PDF else ""


def _ending(file: File, last: int) -> str:
    if last == file.pages:
        return f"[End of “{file.name}”]"
    return f"[That was up to page {last:,} of {file.pages:,}. Call read_file with page {last + 1} for more.]"
