"""Rating an answer and tagging a session. Anyone who can read the session may do both."""

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_http_methods

from agents_app.engine.commands import Refused
from agents_app.models import Session, Tag
from agents_app.runtime.accounts.identity import caller_of
from agents_app.runtime.sessions import feedback
from agents_app.web.sessions.views import no_content, with_session

MAX_SUGGESTED_TAGS = 200


class RatingForm(forms.Form):
    rating = forms.ChoiceField(
        label="This answer was",
        choices=[("up", "Helpful"), ("down", "Not helpful")],
        widget=forms.RadioSelect,
        error_messages={"required": "Say whether the answer was helpful."},
    )
    note = forms.CharField(
        required=False,
        widget=forms.Textarea({"rows": 4, "autofocus": True}),
        help_text="Everyone who can read this session sees it.",
    )

    use_required_attribute = False


@require_http_methods(["GET", "POST"])
@with_session
def rate(request: HttpRequest, session: Session, seq: int) -> HttpResponse:
    """GET gives the dialog for a note. A POST without `note` keeps the note that the user left before."""
    caller = caller_of(request)
    if "withdraw" in request.POST:
        feedback.withdraw(session, seq, by=caller)
        return no_content()
    own = session.ratings.filter(seq=seq, by=caller.name).first()
    initial = {"rating": "up" if own.is_up else "down", "note": own.note} if own else {}
    form = RatingForm(request.POST if request.method == "POST" else None, initial=initial)
    if form.is_valid():
        note = form.cleaned_data["note"] if "note" in request.POST else initial.get("note", "")
        feedback.rate(
            session, seq, form.cleaned_data["rating"] == "up", note.replace("\r\n", "\n"), by=caller
        )
        return no_content()
    context = {"form": form, "own": own}
    return render(request, "sessions/feedback/rating.html", context, status=422 if form.is_bound else 200)


@require_http_methods(["GET", "POST"])
@with_session
def tags(request: HttpRequest, session: Session) -> HttpResponse:
    """The dialog with the session's tags. It stays open after each change."""
    typed, error = request.POST.get("name", ""), ""
    try:
        if "remove" in request.POST:
            feedback.remove_tag(session, request.POST["remove"])
        elif request.method == "POST":
            feedback.add_tags(session, [typed])
            typed = ""
    except Refused as refusal:
        error = str(refusal)
    names = list(session.tags.values_list("name", flat=True))
    in_use = Tag.objects.exclude(name__in=names).values_list("name", flat=True).distinct()
    context = {"names": names, "suggestions": in_use[:MAX_SUGGESTED_TAGS], "typed": typed, "error": error}
    return render(request, "sessions/feedback/tags.html", context, status=422 if error else 200)
