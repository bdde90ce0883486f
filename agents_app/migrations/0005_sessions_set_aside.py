from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("agents_app", "0004_cache_prices"),
    ]

    operations = [
        migrations.AddField(
            model_name="session",
            name="is_set_aside",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddIndex(
            model_name="session",
            index=models.Index(
                condition=models.Q(("is_set_aside", True)), fields=["updated"], name="sessions_set_aside"
            ),
        ),
    ]
