import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import agents_app.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("agents_app", "0002_rate_limits_and_mcp_sessions"),
    ]

    operations = [
        migrations.CreateModel(
            name="DraftStep",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("revision", models.PositiveIntegerField()),
                ("label", models.CharField(max_length=200)),
                ("merge_key", models.CharField(blank=True, max_length=200)),
                ("is_undone", models.BooleanField(default=False)),
                ("size", models.PositiveIntegerField()),
                ("snapshot", agents_app.models.fields.JSONTextField()),
            ],
            options={
                "ordering": ["pk"],
            },
        ),
        migrations.CreateModel(
            name="McpListing",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("server", models.CharField(max_length=200, unique=True)),
                ("tools", agents_app.models.fields.JSONTextField(default=list)),
            ],
        ),
        migrations.CreateModel(
            name="Proposal",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("request", models.TextField()),
                ("model", models.CharField(max_length=200)),
                ("base", agents_app.models.fields.JSONTextField(default=dict)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("working", "Working"),
                            ("ready", "Ready"),
                            ("failed", "Failed"),
                            ("cancelled", "Cancelled"),
                        ],
                        default="working",
                        max_length=20,
                    ),
                ),
                ("attempt", models.PositiveSmallIntegerField(default=1)),
                ("activity", models.TextField(blank=True)),
                ("heartbeat", models.DateTimeField(auto_now_add=True)),
                ("tokens", models.PositiveBigIntegerField(default=0)),
                ("cost", models.FloatField(blank=True, null=True)),
                ("document", agents_app.models.fields.JSONTextField(default=dict)),
                ("summary", models.TextField(blank=True)),
                ("error", models.TextField(blank=True)),
                ("problems", agents_app.models.fields.JSONTextField(default=list)),
            ],
        ),
        migrations.CreateModel(
            name="Trial",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("agent", models.CharField(blank=True, max_length=64)),
                ("digest", models.CharField(max_length=64)),
            ],
        ),
        migrations.RemoveConstraint(
            model_name="agent",
            name="one_agent_per_name",
        ),
        migrations.AddField(
            model_name="agent",
            name="removed_at",
            field=models.PositiveIntegerField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="teamversion",
            name="note",
            field=models.CharField(blank=True, max_length=200),
        ),
        migrations.AlterField(
            model_name="agent",
            name="kind",
            field=models.CharField(default="llm", max_length=20),
        ),
        migrations.AddConstraint(
            model_name="agent",
            constraint=models.UniqueConstraint(
                condition=models.Q(("removed_at", None)), fields=("team", "name"), name="one_agent_per_name"
            ),
        ),
        migrations.AddField(
            model_name="draftstep",
            name="team",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="steps", to="agents_app.team"
            ),
        ),
        migrations.AddField(
            model_name="proposal",
            name="owner",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="proposals",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="proposal",
            name="team",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="proposals",
                to="agents_app.team",
            ),
        ),
        migrations.AddField(
            model_name="trial",
            name="session",
            field=models.OneToOneField(
                on_delete=django.db.models.deletion.CASCADE, related_name="trial", to="agents_app.session"
            ),
        ),
    ]
