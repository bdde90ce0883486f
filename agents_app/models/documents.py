"""The search indexes of skills' documents. One that is deleted is built again when it is needed."""

from django.db import models

from agents_app.models.fields import JSONTextField


class SkillIndex(models.Model):
    """The search index of a set of documents. Versions of a skill that have the same documents share it."""

    key = models.CharField(max_length=64, primary_key=True)
    # The version that first needed it. That may be part of a team file, and have no row.
    skill_name = models.CharField(max_length=64)
    skill_hash = models.CharField(max_length=64)

    files = models.PositiveIntegerField()
    files_read = models.PositiveIntegerField(default=0)
    pages = models.PositiveIntegerField(default=0)
    problems = JSONTextField(default=list)  # {path, code, message} for each file that is not wholly read

    created = models.DateTimeField(auto_now_add=True)
    finished = models.DateTimeField(null=True, blank=True, db_index=True)
    lease_owner = models.UUIDField(null=True, blank=True)
    lease_until = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return f"Index of {self.skill_name}"

    @property
    def files_indexed(self) -> int:
        return self.files_read - sum(problem["code"] != "blank_pages" for problem in self.problems)


class SkillIndexPart(models.Model):
    """A compressed piece of an index's SQLite file. In pieces, no process has to hold a large one whole."""

    index = models.ForeignKey(SkillIndex, on_delete=models.CASCADE, related_name="parts")
    number = models.PositiveIntegerField()
    data = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["index", "number"], name="one_index_part_per_number")]

    def __str__(self) -> str:
        return f"{self.index_id}, part {self.number}"
