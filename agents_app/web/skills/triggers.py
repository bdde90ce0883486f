"""The trigger test: whether a model chooses a skill or an agent for the messages that it should."""

from dataclasses import asdict
from typing import Any

from asgiref.sync import sync_to_async
from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils import timezone

from agents_app.adapters.scripted import is_scripted
from agents_app.engine.issues import InvalidTeam
from agents_app.models import Agent, Skill, TriggerTest
from agents_app.runtime import connections
from agents_app.runtime.skills import registry, triggers
from agents_app.runtime.skills.triggers import TriggerRun
from agents_app.web.skills.page import SkillPage
from agents_app.web.widgets.fields import LITERAL, ProseField


class MessagesField(ProseField):
    def __init__(self, label: str) -> None:
        super().__init__(rows=5, label=label, max_length=20_000, help_text="One on each line.")

    def to_python(self, value: Any) -> str:
        lines = list(dict.fromkeys(filter(None, map(str.strip, super().to_python(value).splitlines()))))
        if len(lines) > triggers.MAX_MESSAGES:
            raise forms.ValidationError(
                f"These are {len(lines)} messages. The limit is {triggers.MAX_MESSAGES}."
            )
        return "\n".join(lines)


class TriggerForm(forms.ModelForm[TriggerTest]):
    should = MessagesField("Messages that should select it")
    should_not = MessagesField("Messages that should not")
    model = forms.CharField(
        required=False,
        max_length=200,
        help_text="A connection or a LiteLLM model string. Each message is one call.",
        widget=forms.TextInput({"list": "models", **LITERAL}),
    )

    class Meta:
        model = TriggerTest
        fields = ["should", "should_not", "model", "chooser"]

    def __init__(self, test: TriggerTest, data: Any) -> None:
        super().__init__(data, instance=test)
        self.is_unsaved = self.is_bound
        self.choosers, self.models = triggers.choosers(test), connections.model_choices()
        self.fields["chooser"] = forms.ChoiceField(
            label="Who chooses",
            choices=list(self.choosers.items()),
            help_text="The model is sent this agent’s prompt and tools. Nothing that it calls is run.",
        )
        if not test.model and self.models:
            self.initial["model"] = self.models[0][0]

    def prepare_run(self) -> TriggerRun | None:
        """Call on a valid form. If the test cannot be run, adds an error to the form and returns None."""
        test = self.instance
        if test.skill and registry.latest(test.skill).rules.preload:
            self.add_error("chooser", "The skill is preloaded now, so no model chooses it.")
        elif not (test.should or test.should_not):
            self.add_error("should", "Write at least one message.")
        elif not test.model or is_scripted(test.model):
            self.add_error("model", "Name a real model. Add one on the Models page if there is none.")
        elif model_error := connections.check_model(test.model):
            self.add_error("model", model_error)
        else:
            try:
                return TriggerRun.prepare(test)
            except InvalidTeam as error:
                self.add_error("chooser", f"Fix its team first. {error.issues[0].message}")
        return None


async def trigger_test(
    request: HttpRequest, pk: int | None = None, agent_id: int | None = None
) -> HttpResponse:
    """Asynchronous, so that waiting for the model holds no thread."""
    form, run = await sync_to_async(_submit)(request, pk, agent_id)
    if run:
        test = form.instance
        test.results = [asdict(result) for result in await run.run()]
        test.ran, test.description = timezone.now(), _subject(test).description
        await test.asave(update_fields=["results", "ran", "description"])
    return await sync_to_async(_render)(request, form)


def _submit(
    request: HttpRequest, pk: int | None, agent_id: int | None
) -> tuple[TriggerForm, TriggerRun | None]:
    subject: dict[str, Any] = (
        {"skill": get_object_or_404(Skill, pk=pk)}
        if pk is not None
        else {
            "agent": get_object_or_404(Agent.objects.select_related("team"), pk=agent_id, team__deleted=None)
        }
    )
    test = TriggerTest.objects.filter(**subject).first() or TriggerTest(**subject)
    form = TriggerForm(test, request.POST if request.method == "POST" else None)
    if not form.is_valid():
        return form, None
    form.save()
    form.is_unsaved = False
    return form, form.prepare_run() if "run" in request.POST else None


def _subject(test: TriggerTest) -> Skill | Agent:
    subject = test.skill or test.agent
    assert subject
    return subject


def _render(request: HttpRequest, form: TriggerForm) -> HttpResponse:
    test = form.instance
    answered = [result for result in test.results if not result["error"]]
    context: dict[str, Any] = {
        "form": form,
        "test": test,
        "subject": _subject(test),
        "answered": len(answered),
        "right": sum(result["should"] == result["was_chosen"] for result in answered),
    }
    status = 422 if form.errors else 200
    if form.is_bound:
        return render(request, "skills/trigger_test.html", context, status=status)
    if test.skill:
        skill_page = SkillPage(request, test.skill.pk)
        agents = triggers.routable_agents(test.skill) if skill_page.skill.rules.preload else []
        return skill_page.render("triggers", agents=agents, **context)
    return render(request, "skills/agent_triggers.html", context)
