class BackupError(Exception):
    """Its message is a sentence for the operator."""
