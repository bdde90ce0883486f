"""Writing results as JUnit XML, for CI servers."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from django.core.management import CommandError

from dashboard.management.output import printable

Outcome = Literal["passed", "failure", "error"]


@dataclass(frozen=True)
class Case:
    name: str
    outcome: Outcome
    summary: str
    details: list[str] = field(default_factory=list)
    group: str = ""  # by default, the report's name


def write(path: Path, name: str, cases: list[Case]) -> None:
    outcomes = [case.outcome for case in cases]
    counts = {"tests": len(cases), "failures": outcomes.count("failure"), "errors": outcomes.count("error")}
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", {"name": name, **{key: str(n) for key, n in counts.items()}})
    for case in cases:
        element = SubElement(suite, "testcase", classname=_legal(case.group or name), name=_legal(case.name))
        if case.outcome == "passed":
            body = SubElement(element, "system-out")
        else:
            body = SubElement(element, case.outcome, message=_legal(case.summary))
        body.text = _legal("\n".join(case.details))
    indent(root)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)
    except OSError as error:
        raise CommandError(printable(f"{path} cannot be written: {error.strerror}.")) from None


def _legal(text: str) -> str:
    """XML cannot hold control characters or the two non-characters, even as references."""
    return printable(text).replace("\ufffe", "\\ufffe").replace("\uffff", "\\uffff")
