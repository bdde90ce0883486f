from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("agents_app", "0009_diagnoses"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="session",
            name="sessions_by_start",
        ),
        migrations.RemoveIndex(
            model_name="session",
            name="sessions_by_cost",
        ),
        migrations.RemoveIndex(
            model_name="session",
            name="sessions_by_duration",
        ),
        migrations.AlterField(
            model_name="session",
            name="updated",
            field=models.DateTimeField(auto_now_add=True),
        ),
        migrations.AddIndex(
            model_name="session",
            index=models.Index(
                fields=["updated", "id", "source", "status", "version", "created", "cost"],
                name="sessions_by_activity",
            ),
        ),
        migrations.AddIndex(
            model_name="session",
            index=models.Index(
                fields=["created", "id", "source", "status", "version", "cost"], name="sessions_by_start"
            ),
        ),
        migrations.AddIndex(
            model_name="session",
            index=models.Index(
                fields=["cost", "updated", "id", "source", "status", "version", "created"],
                name="sessions_by_cost",
            ),
        ),
        migrations.AddIndex(
            model_name="session",
            index=models.Index(
                fields=["running_seconds", "updated", "id", "source", "status", "version", "created", "cost"],
                name="sessions_by_duration",
            ),
        ),
    ]
