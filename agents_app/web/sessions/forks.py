"""The fork dialog: what to change, and what the fork would reuse, run again and ask about."""

from collections import Counter
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_POST
from django_htmx.http import HttpResponseClientRedirect

from agents_app.engine.commands import MAX_MESSAGE_LENGTH, Refused
from agents_app.engine.log import events
from agents_app.engine.log.events import Entry
from agents_app.engine.replay.forks import Edit, editable_field
from agents_app.engine.text import counted, from_json
from agents_app.engine.trace.spans import Trace
from agents_app.models import Session, TeamVersion
from agents_app.runtime.accounts.identity import caller_of
from agents_app.runtime.sessions import cache, forks
from agents_app.web.figures import preview
from agents_app.web.sessions.panes.inspector import event_name, pretty_json
from agents_app.web.sessions.views import with_session

MAX_VERSIONS = 50
WORK_NOUNS: dict[events.WorkKind, str] = {"model": "model call", "tool": "tool run", "remote": "remote call"}


class ForkForm(forms.Form):
    """How to fork a session at event `at`. It has `how` and `text` only if that event can be edited."""

    how = forms.ChoiceField(label="From there", widget=forms.RadioSelect, initial="again")
    text = forms.CharField(widget=forms.Textarea({"rows": 6}), required=False, strip=False)
    version = forms.TypedChoiceField(label="Team version", coerce=int)

    use_required_attribute = False

    def __init__(self, session: Session, at: int, data: QueryDict | None = None) -> None:
        super().__init__(data, prefix="fork")
        self.session, self.at = session, at
        with cache.read(session) as loaded:
            if not 1 <= at <= loaded.latest.seq + 1:
                raise Refused(f"The session has no event {at}.")
            self.entry = loaded.latest.entry(at) if at <= loaded.latest.seq else None
            self.edited_field = self.entry and editable_field(loaded.trace_at(at - 1).state, self.entry.event)
            self.subject = _describe(self.entry) if self.entry else ""
            self.items = _items_around(loaded.latest, self.entry.event) if self.entry else []
        self._set_up_version_field()
        if self.entry and self.edited_field:
            self._set_up_edit_fields(self.entry.event)
        else:
            del self.fields["how"], self.fields["text"]

    def clean(self) -> None:
        self.edit = self._edit() if self.edited_field and self.cleaned_data.get("how") == "edit" else None

    @property
    def chosen_version(self) -> TeamVersion:
        return TeamVersion.objects.get(pk=self.cleaned_data["version"])

    @property
    def refusal(self) -> str:
        """The errors. They are shown in place of the plan, which is refreshed whenever the form changes."""
        return " ".join(str(error) for errors in self.errors.values() for error in errors)

    def _set_up_version_field(self) -> None:
        own = self.session.version
        others = own.team.history().exclude(pk=own.pk).only("number", "team")[:MAX_VERSIONS]
        choices = [(own.pk, f"{own.label}, which it ran on"), *((other.pk, other.label) for other in others)]
        self._set_choices("version", choices)
        self.initial["version"] = own.pk
        if len(choices) == 1:
            self.fields["version"].widget = forms.HiddenInput()

    def _set_up_edit_fields(self, event: events.Event) -> None:
        text = self.fields["text"]
        if isinstance(event, events.CallFinished):
            noun, again = "result", "Run the tool again"
            original = event.result if isinstance(event.result, str) else pretty_json(event.result)
            original = "" if event.error is not None else original
            text.help_text = "As JSON." if self._wants_json else ""
        elif isinstance(event, events.MessageReceived):
            noun, again, original = "message", "Send the same message", event.text
        elif isinstance(event, events.ModelReplied) and event.is_summary:
            noun, again, original = "summary", "Ask the model again", event.text
        elif isinstance(event, events.RemoteReplied):
            noun, again, original = "reply", "Ask the remote agent again, from the start", event.text
        else:
            noun, again = "reply", "Ask the model again"
            original = event.text if isinstance(event, events.ModelReplied) else ""
            text.help_text = "This becomes the whole reply, without the calls that the model made."
        if len(original) > MAX_MESSAGE_LENGTH:
            original, text.help_text = "", f"The original is too long to edit here. {text.help_text}"
        self._set_choices("how", [("again", again), ("edit", f"Edit the {noun}")])
        author = self.entry and self.entry.agent
        self.subject = f"this {noun} ({author})" if author else f"this {noun}"
        text.label, self.initial["text"] = noun.capitalize(), original

    def _set_choices(self, name: str, choices: list[Any]) -> None:
        field = self.fields[name]
        assert isinstance(field, forms.ChoiceField)
        field.choices = choices

    @property
    def _wants_json(self) -> bool:
        event = self.entry.event if self.entry else None
        return isinstance(event, events.CallFinished) and not isinstance(event.result, str | None)

    def _edit(self) -> Edit | None:
        assert self.edited_field
        text = self.cleaned_data.get("text", "").replace("\r\n", "\n")
        try:
            return Edit(self.edited_field, from_json(text) if self._wants_json else text)
        except ValueError as error:
            self.add_error("text", f"That is not valid JSON: {error}.")
            return None


@require_http_methods(["GET", "POST"])
@with_session
def fork(request: HttpRequest, session: Session, at: int) -> HttpResponse:
    form = ForkForm(session, at, request.POST if request.method == "POST" else None)
    if form.is_valid():
        try:
            forked = forks.fork(session, at, form.edit, form.chosen_version, by=caller_of(request))
        except Refused as refusal:
            form.add_error(None, str(refusal))
        else:
            return HttpResponseClientRedirect(reverse("sessions:detail", args=[forked.pk]))
    if "edit" in request.GET:
        form.initial["how"] = "edit"
    return render(request, "sessions/dialogs/fork.html", {"form": form}, status=422 if form.is_bound else 200)


@require_POST
@with_session
def plan(request: HttpRequest, session: Session, at: int) -> HttpResponse:
    """Preview the fork that the dialog's form describes, without creating it."""
    form, context = ForkForm(session, at, request.POST), dict[str, Any]()
    try:
        if not form.is_valid():
            raise Refused(form.refusal)
        planned = forks.plan(session, at, form.edit, form.chosen_version, by=caller_of(request))
    except Refused as refusal:
        context["refusal"] = str(refusal)
    else:
        context["has_new_owner"] = planned.has_new_owner
        context["kept"] = _count_work(planned.kept)
        context["reused"], context["rerun"] = (
            _count_work_by_agent(planned.reused),
            _count_work_by_agent(planned.rerun),
        )
        context["repeats"] = [
            f"{effect.tool}({preview(effect.arguments or '')})" for effect in planned.repeats
        ]
        context["remote_agents"] = planned.remote_agents
    return render(request, "sessions/dialogs/plan.html", context)


def _describe(entry: Entry) -> str:
    whose = f"{entry.agent}: " if entry.agent else ""
    return f"this event ({whose}{event_name(entry.event)})"


def _items_around(trace: Trace, event: events.Event) -> list[str]:
    """The for_each items that an event belongs to, outermost first."""
    frame = None
    if isinstance(event, events.FrameEvent):
        frame = trace.state.frames[event.frame]
    elif isinstance(event, events.MessageReceived) and event.answers:
        frame = trace.waits[event.answers].frame
    return [
        f"“{preview(items[step.item], 80)}”, item {step.item + 1:,} of {len(items):,} in {step.parent.agent}"
        for step in (reversed(list(frame.lineage())) if frame else ())
        if step.item is not None and step.parent and (items := step.parent.items)
    ]


def _count_work(work: list[Entry]) -> str:
    started = (entry.event for entry in work if isinstance(entry.event, events.WorkStarted))
    kinds = Counter(WORK_NOUNS[event.work_kind] for event in started)
    return " and ".join(counted(amount, kind) for kind, amount in sorted(kinds.items()))


def _count_work_by_agent(work: list[Entry]) -> list[tuple[str | None, str]]:
    agents = dict.fromkeys(entry.agent for entry in work)
    return [(agent, _count_work([entry for entry in work if entry.agent == agent])) for agent in agents]
