import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("agents_app", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="CallSlot",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("connection", models.CharField(db_index=True, max_length=100)),
                ("token", models.UUIDField(unique=True)),
                ("expires", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="McpSession",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("server", models.CharField(max_length=200)),
                ("sealed", models.TextField(blank=True, editable=False)),
            ],
        ),
        migrations.CreateModel(
            name="Throttle",
            fields=[
                ("model", models.CharField(max_length=200, primary_key=True, serialize=False)),
                ("paused_until", models.DateTimeField()),
                ("answered", models.DateTimeField(null=True)),
            ],
        ),
        migrations.AddField(
            model_name="connection",
            name="cache_read_price",
            field=models.FloatField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="connection",
            name="cache_write_price",
            field=models.FloatField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="connection",
            name="max_concurrent_calls",
            field=models.PositiveIntegerField(blank=True, null=True),
        ),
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
        migrations.AddField(
            model_name="mcpsession",
            name="session",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="mcp_sessions",
                to="agents_app.session",
            ),
        ),
        migrations.AddIndex(
            model_name="mcpsession",
            index=models.Index(
                condition=models.Q(("sealed", ""), _negated=True),
                fields=["session"],
                name="open_mcp_sessions",
            ),
        ),
        migrations.AddConstraint(
            model_name="mcpsession",
            constraint=models.UniqueConstraint(
                fields=("session", "server"), name="one_mcp_session_per_server"
            ),
        ),
    ]
