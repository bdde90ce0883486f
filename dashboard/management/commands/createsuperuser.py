"""`retinue createsuperuser` makes an administrator's account."""

from argparse import ArgumentParser

from dashboard.management.commands import account


class Command(account.Command):
    """Replaces Django's command, which would not give the first account the existing sessions."""

    help = "The same as `account NAME --role administrator`."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.set_defaults(role="administrator")
