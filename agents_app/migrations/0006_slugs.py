from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.migrations.state import StateApps

from agents_app.models.slugs import free_slug


def give_slugs(apps: StateApps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """The older of two teams gets the plain slug. A deleted team cannot be called, so it gets none."""
    teams = apps.get_model("agents_app", "Team")._base_manager
    taken: set[str] = set()
    for pk, name in list(teams.filter(deleted=None).order_by("pk").values_list("pk", "name")):
        taken.add(slug := free_slug(name, taken))
        teams.filter(pk=pk).update(slug=slug)


class Migration(migrations.Migration):
    dependencies = [
        ("agents_app", "0005_full_text_index"),
    ]

    operations = [
        migrations.AddField(
            model_name="team",
            name="slug",
            field=models.CharField(db_default="", default="", max_length=64),
        ),
        migrations.RunPython(give_slugs, migrations.RunPython.noop),
        migrations.AddConstraint(
            model_name="team",
            constraint=models.UniqueConstraint(
                condition=models.Q(("deleted", None)), fields=("slug",), name="one_team_per_slug"
            ),
        ),
    ]
