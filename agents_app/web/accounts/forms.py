"""The forms for signing in, accounts, passwords and API tokens."""

from typing import Any

from django import forms
from django.contrib.auth import forms as auth
from django.db.models.functions import Lower
from django.http import HttpRequest

from agents_app.models import Person, Role, Team, Token
from agents_app.runtime.accounts import identity, sign_in_limits, tokens

ROLES = [
    (Role.CHAT, "Chat user: only chats with published teams"),
    (Role.VIEWER, "Viewer: also watches and replays every session"),
    (Role.APPROVER, "Approver: also decides approvals"),
    (Role.BUILDER, "Builder: also edits and runs teams"),
    (Role.ADMINISTRATOR, "Administrator: also manages people and models"),
]
PASSWORD_RULES = "At least 10 characters. Not a common password, only digits, or close to the name."


def role_field() -> forms.TypedChoiceField:
    return forms.TypedChoiceField(
        choices=ROLES, coerce=lambda value: Role(int(value)), initial=Role.BUILDER, widget=forms.RadioSelect
    )


class SignInForm(auth.AuthenticationForm):
    error_messages = {
        **auth.AuthenticationForm.error_messages,
        "invalid_login": "The name or the password is wrong, or the account is disabled.",
    }
    throttled: sign_in_limits.Throttled | None = None

    def clean(self) -> dict[str, Any]:
        if self.errors:
            return self.cleaned_data
        assert self.request
        try:
            with sign_in_limits.attempt(self.cleaned_data["username"], self.request.META["REMOTE_ADDR"]):
                return super().clean()
        except sign_in_limits.Throttled as refusal:
            self.throttled = refusal
            raise forms.ValidationError(str(refusal)) from None


class NewPersonForm(auth.BaseUserCreationForm[Person]):
    role = role_field()

    class Meta:
        model = Person
        fields = ["username", "role"]
        field_classes = {"username": auth.UsernameField}
        help_texts = {"username": "They sign in with it, and sessions record it. It cannot be changed."}

    def __init__(self, data: Any) -> None:
        super().__init__(data)
        self.fields["username"].widget.attrs["autocomplete"] = "off"
        _label_password_fields(self, "password1", "password2", "Password")

    def clean_username(self) -> str:
        name: str = self.cleaned_data["username"]
        if Person.objects.filter(username__iexact=name).exists():
            raise forms.ValidationError(f"There is already an account named “{name}”.")
        return name


class RoleForm(forms.Form):
    role = role_field()


class SetPasswordForm(auth.SetPasswordForm):  # type: ignore[type-arg]  # generic in the stubs alone
    user: Person

    def __init__(self, person: Person, data: Any) -> None:
        super().__init__(person, data)
        _label_password_fields(self, "new_password1", "new_password2", "New password")

    def save(self, commit: bool = True) -> Person:
        """Save only the password, so that a concurrent change of role is not undone."""
        person: Person = super().save(commit=False)
        person.save(update_fields=["password"])
        sign_in_limits.reset(person.username)
        return person


class OwnPasswordForm(SetPasswordForm):
    old_password = forms.CharField(
        label="Current password",
        strip=False,
        widget=forms.PasswordInput(attrs={"autocomplete": "current-password"}),
    )
    field_order = ["old_password"]

    def __init__(self, person: Person, request: HttpRequest, data: Any = None) -> None:
        super().__init__(person, data)
        self.address = request.META["REMOTE_ADDR"]

    def clean_old_password(self) -> None:
        try:
            with sign_in_limits.attempt(self.user.username, self.address):
                if not self.user.check_password(self.cleaned_data["old_password"]):
                    raise forms.ValidationError("That is not your current password.")
        except sign_in_limits.Throttled as refusal:
            raise forms.ValidationError(str(refusal)) from None


class TokenForm(forms.Form):
    name = forms.CharField(
        label="What will use it?",
        max_length=Token._meta.get_field("name").max_length,
        widget=forms.TextInput(attrs={"autocomplete": "off", "placeholder": "Nightly checks"}),
    )
    scope = forms.ChoiceField(
        label="What may it do?",
        choices=[("all", "Everything that you may"), ("run", "Only run the teams that you choose")],
        initial="all",
        required=False,
        widget=forms.RadioSelect,
    )
    teams = forms.ModelMultipleChoiceField(
        Team.objects.order_by(Lower("name")),
        help_text="It reaches only the sessions that it starts, and there only what the user is told.",
        required=False,
        widget=forms.CheckboxSelectMultiple,
        error_messages={"invalid_choice": "One of those teams has been deleted. Check the choice."},
    )

    def __init__(self, person: Person, data: Any = None, for_team: Team | None = None) -> None:
        initial = {"name": for_team.slug, "scope": "run", "teams": [for_team]} if for_team else None
        super().__init__(data, initial=initial)
        self.person = person
        # Only a builder's token can start a session.
        self.offers_scope = identity.has_role(person, Role.BUILDER) and Team.objects.exists()

    def clean(self) -> dict[str, Any]:
        """Set `teams` to None unless the token is to be limited to them."""
        data = self.cleaned_data
        if "scope" in data and "teams" in data:
            if data["scope"] == "run" and not data["teams"]:
                self.add_error("teams", "Choose at least one team.")
            elif data["scope"] == "all" or not data["teams"]:
                data["teams"] = None
        return data

    def clean_name(self) -> str:
        if self.person.tokens.count() >= tokens.MAX_PER_PERSON:
            raise forms.ValidationError(f"You have {tokens.MAX_PER_PERSON} tokens. Revoke one first.")
        return str(self.cleaned_data["name"])


def _label_password_fields(form: forms.BaseForm, first: str, again: str, label: str) -> None:
    form.fields[first].label, form.fields[first].help_text = label, PASSWORD_RULES
    form.fields[again].label, form.fields[again].help_text = f"{label} again", ""
