from argparse import ArgumentParser

from dashboard.management.commands import account


class Command(account.Command):
    """Django's own would pass over what the first account takes over."""

    help = "The same as `account NAME --role administrator`."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.set_defaults(role="administrator")
