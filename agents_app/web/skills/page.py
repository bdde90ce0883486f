"""What the tabs of a skill share: the surrounding page, and saving a change as the next version."""

from collections.abc import Mapping
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from agents_app.adapters.files.issues import Refused
from agents_app.engine.skills.package import Skill
from agents_app.engine.text import clean_text
from agents_app.models import Role
from agents_app.models import Skill as SkillRow
from agents_app.runtime.accounts.identity import has_role, person_of
from agents_app.runtime.skills import registry
from agents_app.web.skills.enforcement import Enforcement

TABS = {
    "detail": "Instructions",
    "documents": "Documents",
    "files": "Files",
    "rules": "Rules",
    "triggers": "Trigger test",
    "versions": "Versions",
}
VIEWER_TABS = ("detail", "documents", "versions")


class SkillPage:
    """The `page` variable of a skill's templates."""

    def __init__(self, request: HttpRequest, pk: int) -> None:
        self.request, self.row = request, get_object_or_404(SkillRow, pk=pk)
        self.skill: Skill = registry.latest(self.row)
        self.enforcement = Enforcement(self.skill.rules)
        self.may_edit = has_role(person_of(request), Role.BUILDER)
        self.posted = request.POST if request.method == "POST" else None
        self.seen = request.POST.get("seen", self.row.hash)  # the version that the form was filled from
        self.errors: list[str] = []

    def save(self, changes: Mapping[str, bytes | None]) -> bool:
        """Store changed files as the next version. On failure, return False and fill `errors`."""
        try:
            stored = registry.change(self.row, clean_text(self.seen), changes)
        except Refused as refusal:
            self.errors = [f"{issue.place.file}: {issue.message}" for issue in refusal.issues]
            self.seen = self.row.hash
            return False
        label = stored.version.label
        messages.success(
            self.request, f"Saved as {label}." if stored.is_new else f"Nothing differs from {label}."
        )
        return True

    def render(
        self, tab: str, *, template: str = "", is_invalid: bool = False, **context: Any
    ) -> HttpResponse:
        shown = list(TABS if self.may_edit else VIEWER_TABS)
        if not (self.skill.rules.search or self.skill.documents or tab == "documents"):
            shown.remove("documents")
        tabs = [(f"skills:{key}", TABS[key], key == tab) for key in shown]
        context |= {"page": self, "row": self.row, "skill": self.skill, "tabs": tabs}
        status = 422 if is_invalid or self.errors else 200
        return render(self.request, f"skills/{template or tab}.html", context, status=status)
