"""`retinue account` makes an account, or resets its password."""

import sys
from argparse import ArgumentParser
from getpass import getpass
from typing import Any

from django.core.management import CommandError
from django.forms import BaseForm

from agents_app.models import Person, Role
from agents_app.runtime.accounts import people, private_hosts
from agents_app.web.accounts.forms import NewPersonForm, SetPasswordForm
from dashboard.management.base import DatabaseCommand
from dashboard.management.output import printable


class Command(DatabaseCommand):
    help = (
        "Makes an account, or gives one a new password and enables it. The first is an administrator's. "
        "Asks for the password, or reads it from standard input."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        roles = [role.name.lower() for role in Role]
        parser.add_argument("--role", choices=roles, help="default for a new account: builder")

    def handle(self, *args: Any, name: str, role: str | None, **options: Any) -> None:
        wanted = Role[role.upper()] if role else None
        if person := Person.objects.filter(username__iexact=name).first():
            self._reset(person, wanted)
        else:
            self._add(name, wanted)

    def _add(self, name: str, role: Role | None) -> None:
        is_first = not Person.objects.exists()
        if is_first and role not in (None, Role.ADMINISTRATOR):
            raise CommandError("The first account is an administrator's. Leave out --role.")
        if is_first:
            self._warn_of_private_hosts()  # before the password, so that there is time to press Ctrl+C
        password, again = _ask_password()
        given = {"username": name, "role": role or Role.BUILDER, "password1": password, "password2": again}
        form = NewPersonForm(given)
        _require_valid(form)
        person = form.save(commit=False)
        people.add(person)
        self.stdout.write(f"Added {person}, with the role {Role(person.role).label.lower()}.")
        if is_first:
            self.stdout.write("From now on everyone signs in. The sessions so far are this person's.")

    def _warn_of_private_hosts(self) -> None:
        if refusals := private_hosts.refusals():
            lines = [
                "Warning: with accounts, private and loopback addresses are refused. These will fail:",
                *(f"  {name}, at {host}" for name, host in refusals.users),
                "To keep them working, put this in .env or the environment, and restart Retinue:",
                f"  {refusals.setting}",
            ]
            self.stderr.write(printable("\n".join(lines)), self.style.WARNING)

    def _reset(self, person: Person, role: Role | None) -> None:
        password, again = _ask_password()
        form = SetPasswordForm(person, {"new_password1": password, "new_password2": again})
        _require_valid(form)
        try:
            people.change(person, role=role, is_active=True)
        except people.LastAdministrator as refusal:
            raise CommandError(str(refusal)) from None
        form.save()
        self.stdout.write(f"{person} has a new password, and the role {Role(person.role).label.lower()}.")


def _ask_password() -> tuple[str, str]:
    if not sys.stdin.isatty():
        password = sys.stdin.readline().lstrip("\ufeff").rstrip("\r\n")
        return password, password
    try:
        return getpass("Password: "), getpass("Password again: ")
    except EOFError:
        return "", ""


def _require_valid(form: BaseForm) -> None:
    if not form.is_valid():
        messages = (
            f"{form[name].label.removesuffix(' again')}: {e}"
            for name in form.errors
            for e in form.errors[name]
        )
        raise CommandError("\n".join(dict.fromkeys(messages)))
