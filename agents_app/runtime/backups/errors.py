"""The error that backing up and restoring raise."""


class BackupError(Exception):
    """The message is shown to the operator."""
