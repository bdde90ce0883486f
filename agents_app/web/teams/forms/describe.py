"""The form in which a user describes a new team, or a change to a draft."""

from functools import cached_property
from typing import Any

from django import forms
from django.http import HttpRequest
from django.urls import reverse

from agents_app.models import Proposal, Team
from agents_app.runtime.accounts.identity import person_of
from agents_app.runtime.proposals import commands
from agents_app.runtime.proposals.resources import usable_models
from agents_app.web.widgets.fields import ProseField

CHANGE_EXAMPLE = "Such as “add an agent that checks the sources”"
TEAM_EXAMPLE = "Such as “a help desk that looks up orders, and asks me before it refunds one”"


class DescribeForm(forms.Form):
    request = ProseField(
        rows=3,
        required=True,
        max_length=commands.MAX_REQUEST_LENGTH,
        error_messages={"required": "Say what you want in a sentence or two."},
    )
    model = forms.ChoiceField(
        label="Model to ask",
        error_messages={"invalid_choice": "“%(value)s” can no longer be used. Choose another model."},
    )

    def __init__(self, request: HttpRequest, team: Team | None = None, **kwargs: Any) -> None:
        super().__init__(auto_id="describe-%s", label_suffix="", **kwargs)
        self.owner, self.team, self.models = person_of(request), team, usable_models()
        self.fields["request"].label = "Describe a change" if team else "Describe the team"
        self.fields["request"].widget.attrs["placeholder"] = CHANGE_EXAMPLE if team else TEAM_EXAMPLE
        self.fields["model"].choices = self.models  # type: ignore[attr-defined]
        self.initial.setdefault("model", team.model if team else "")

    def clean_request(self) -> str:
        if not (text := str(self.cleaned_data["request"]).strip()):
            raise forms.ValidationError(self.fields["request"].error_messages["required"])
        return text

    @property
    def action(self) -> str:
        return reverse("teams:describe", args=[self.team.pk] if self.team else [])

    @cached_property
    def pending(self) -> Proposal | None:
        """The user's earlier proposal, which sending this form replaces."""
        return commands.owned_by(self.owner).filter(team=self.team).only("team", "request").last()

    @property
    def pending_url(self) -> str:
        return proposal_url(self.pending) if self.pending else ""


def proposal_url(proposal: Proposal, name: str = "proposal") -> str:
    team = [proposal.team_id] if proposal.team_id else []
    return reverse(f"teams:{name}", args=[*team, proposal.pk])
