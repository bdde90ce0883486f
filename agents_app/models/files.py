"""Stored bytes, the text that was read from them, and the sessions that keep them."""

from django.db import models

from agents_app.models.fields import JSONTextField
from agents_app.models.sessions import Session


class Blob(models.Model):
    """The content of a file, stored once however many sessions, cases and skills have it."""

    hash = models.CharField(max_length=64, primary_key=True)
    data = models.BinaryField()

    def __str__(self) -> str:
        return self.hash


class Extraction(models.Model):
    """The text of a blob that took a parser to read, or why it has none."""

    blob = models.ForeignKey(Blob, on_delete=models.CASCADE, related_name="extractions", db_index=False)
    type = models.CharField(max_length=100)  # the media type that it was read as
    pages = JSONTextField(default=list)
    error_code = models.CharField(max_length=32, blank=True)
    error = models.TextField(blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["blob", "type"], name="one_extraction_per_type")]

    def __str__(self) -> str:
        return f"The text of {self.blob_id}"


class SessionBlob(models.Model):
    """Keeps a blob for as long as a session names it. The session's log says what the file is called."""

    session = models.ForeignKey(Session, on_delete=models.CASCADE, related_name="blobs", db_index=False)
    blob = models.ForeignKey(Blob, on_delete=models.PROTECT, related_name="+")
    size = models.PositiveIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["session", "blob"], name="one_blob_per_session")]

    def __str__(self) -> str:
        return f"{self.blob_id} in {self.session_id}"
