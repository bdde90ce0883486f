"""The list of skills, and starting a new one."""

from django import forms
from django.core.paginator import Paginator
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from agents_app.adapters.skills import manifest
from agents_app.adapters.skills.patterns import PATTERNS
from agents_app.engine.text import clean_text
from agents_app.models import Skill
from agents_app.runtime.skills import registry, uses
from agents_app.web.skills.editor import description_field
from agents_app.web.skills.enforcement import Enforcement
from agents_app.web.widgets.choices import cards
from agents_app.web.widgets.text import LITERAL
from agents_app.web.words import Term

PER_PAGE = 50
MOST_WORDS = 10


class NewSkillForm(forms.Form):
    name = forms.CharField(
        max_length=manifest.LONGEST_NAME,
        help_text="Such as meeting-notes. Teams and models know the skill by it, so it cannot be changed.",
        widget=forms.TextInput({**LITERAL, "autofocus": True}),
    )
    description = description_field()
    pattern = cards(
        "Start from",
        {key: Term(pattern.words, pattern.meaning) for key, pattern in PATTERNS.items()},
        shows_values=False,
        initial=next(iter(PATTERNS)),
    )

    def clean_name(self) -> str:
        name: str = self.cleaned_data["name"]
        if not manifest.is_standard_name(name):
            raise forms.ValidationError(
                "Use lower-case letters and digits, with single hyphens between them."
            )
        if Skill.objects.filter(name=name).exists():
            raise forms.ValidationError(f"Another skill is already named “{name}”.")
        return name


@require_safe
def index(request: HttpRequest) -> HttpResponse:
    query, status = clean_text(request.GET.get("q", "")).strip(), request.GET.get("status", "")
    skills = Skill.objects.filter(status=status) if status in Skill.Status.values else Skill.objects.all()
    for word in query.split()[:MOST_WORDS]:
        skills = skills.filter(
            Q(name__icontains=word) | Q(description__icontains=word) | Q(owner__icontains=word)
        )
    page, used = Paginator(skills, PER_PAGE).get_page(request.GET.get("page")), uses.by_skill()
    rules = registry.latest_rules(page)
    context = {
        "page": page,
        "rows": [(row, used.get(row.name, []), Enforcement(rules[row.name])) for row in page],
        "query": query,
        "status": status,
        "statuses": Skill.Status.choices,
    }
    return render(request, "skills/list.html", context)


def new(request: HttpRequest) -> HttpResponse:
    form = NewSkillForm(request.POST if request.method == "POST" else None)
    if not form.is_valid():
        return render(request, "skills/new.html", {"form": form}, status=422 if form.is_bound else 200)
    return redirect("skills:detail", registry.create(**form.cleaned_data).pk)
