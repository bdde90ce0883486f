import uuid

import django.contrib.auth.validators
import django.db.models.deletion
import django.db.models.functions.text
from django.conf import settings
from django.db import migrations, models

import agents_app.models.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Blob",
            fields=[
                ("hash", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("data", models.BinaryField()),
            ],
        ),
        migrations.CreateModel(
            name="LoadedExample",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=200, unique=True)),
            ],
        ),
        migrations.CreateModel(
            name="McpServer",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("sealed_headers", models.TextField(blank=True, editable=False)),
                ("name", models.CharField(max_length=100, unique=True)),
                ("url", models.CharField(max_length=2000)),
                ("headers", agents_app.models.fields.JSONTextField(default=dict)),
                ("secret_headers", agents_app.models.fields.JSONTextField(default=list)),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="RemoteKey",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("address", models.CharField(max_length=500, unique=True)),
                ("header", models.CharField(blank=True, max_length=100)),
                ("sealed", models.TextField(editable=False)),
            ],
        ),
        migrations.CreateModel(
            name="SignInAttempt",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(db_index=True, max_length=64)),
                ("address", models.CharField(db_index=True, max_length=64)),
                ("time", models.DateTimeField(auto_now_add=True, db_index=True)),
            ],
        ),
        migrations.CreateModel(
            name="Worker",
            fields=[
                ("name", models.CharField(max_length=200, primary_key=True, serialize=False)),
                ("seen", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Person",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("password", models.CharField(max_length=128, verbose_name="password")),
                ("last_login", models.DateTimeField(blank=True, null=True, verbose_name="last login")),
                (
                    "username",
                    models.CharField(
                        error_messages={"unique": "There is already an account with this name."},
                        max_length=100,
                        unique=True,
                        validators=[
                            django.contrib.auth.validators.UnicodeUsernameValidator(
                                message="Use letters, digits and @ . + - _, with no spaces."
                            )
                        ],
                        verbose_name="name",
                    ),
                ),
                (
                    "role",
                    models.PositiveSmallIntegerField(
                        choices=[(1, "Viewer"), (2, "Builder"), (3, "Administrator")], default=2
                    ),
                ),
                ("is_active", models.BooleanField(default=True)),
                ("times_disabled", models.PositiveIntegerField(default=0)),
                ("created", models.DateTimeField(auto_now_add=True)),
            ],
            options={
                "ordering": [django.db.models.functions.text.Lower("username")],
                "constraints": [
                    models.UniqueConstraint(
                        django.db.models.functions.text.Lower("username"),
                        name="one_person_per_name",
                        violation_error_message="There is already an account with this name.",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Connection",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100, unique=True)),
                ("provider", models.CharField(max_length=40)),
                ("model", models.CharField(max_length=200)),
                ("address", models.CharField(blank=True, max_length=500)),
                ("sealed_key", models.TextField(blank=True, editable=False)),
                ("parameters", agents_app.models.fields.JSONTextField(default=dict, editable=False)),
                ("timeout", models.PositiveIntegerField(blank=True, null=True)),
                ("input_price", models.FloatField(blank=True, null=True)),
                ("output_price", models.FloatField(blank=True, null=True)),
                ("context_size", models.PositiveIntegerField(blank=True, null=True)),
                (
                    "fallback",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="agents_app.connection",
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Session",
            fields=[
                (
                    "id",
                    models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False),
                ),
                ("title", models.CharField(blank=True, max_length=200)),
                (
                    "source",
                    models.CharField(
                        choices=[("started", "Started"), ("forked", "Forked"), ("imported", "Imported")],
                        default="started",
                        max_length=16,
                    ),
                ),
                ("forked_at", models.PositiveIntegerField(blank=True, null=True)),
                ("created", models.DateTimeField(auto_now_add=True)),
                ("head", models.PositiveIntegerField(default=0)),
                ("updated", models.DateTimeField(auto_now_add=True, db_index=True)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("idle", "Idle"),
                            ("running", "Running"),
                            ("waiting", "Waiting"),
                            ("failed", "Failed"),
                            ("stopped", "Stopped"),
                        ],
                        default="idle",
                        max_length=16,
                    ),
                ),
                ("pending_count", models.PositiveIntegerField(default=0)),
                ("failed_turns", models.PositiveIntegerField(default=0)),
                ("shares", agents_app.models.fields.JSONTextField(default=dict)),
                ("summary", agents_app.models.fields.JSONTextField(default=dict)),
                ("state", agents_app.models.fields.JSONTextField(default=dict)),
                ("lease_owner", models.CharField(blank=True, max_length=200)),
                ("lease_epoch", models.PositiveIntegerField(default=0)),
                ("lease_until", models.DateTimeField(blank=True, null=True)),
                (
                    "origin",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="forks",
                        to="agents_app.session",
                    ),
                ),
                (
                    "owner",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="sessions",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Event",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "session", "seq", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("seq", models.PositiveIntegerField()),
                ("time", models.DateTimeField()),
                ("type", models.CharField(max_length=64)),
                ("agent", models.CharField(blank=True, max_length=64)),
                ("frame", models.PositiveIntegerField(blank=True, null=True)),
                ("payload", models.TextField()),
                (
                    "session",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="events",
                        to="agents_app.session",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Skill",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=64)),
                ("owner", models.CharField(blank=True, max_length=200)),
                (
                    "status",
                    models.CharField(
                        choices=[("draft", "Draft"), ("approved", "Approved"), ("deprecated", "Deprecated")],
                        default="draft",
                        max_length=20,
                    ),
                ),
                ("loads", models.PositiveBigIntegerField(default=0)),
                ("number", models.PositiveIntegerField(default=0)),
                ("hash", models.CharField(max_length=64)),
                ("description", models.TextField()),
                ("updated", models.DateTimeField(auto_now=True)),
                ("deleted", models.DateTimeField(blank=True, null=True)),
            ],
            options={
                "ordering": ["name"],
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("deleted", None)), fields=("name",), name="one_skill_per_name"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="SkillVersion",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.PositiveIntegerField(blank=True, null=True)),
                ("hash", models.CharField(db_index=True, max_length=64)),
                ("created", models.DateTimeField(auto_now_add=True)),
                (
                    "skill",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="versions",
                        to="agents_app.skill",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="SkillFile",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("path", models.CharField(max_length=200)),
                (
                    "blob",
                    models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, to="agents_app.blob"),
                ),
                (
                    "version",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="files",
                        to="agents_app.skillversion",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Team",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=200)),
                ("description", models.TextField(blank=True)),
                ("root", models.CharField(max_length=64)),
                ("model", models.CharField(blank=True, max_length=200)),
                ("settings", agents_app.models.fields.JSONTextField(default=dict)),
                ("source", models.TextField(blank=True)),
                ("unapplied", agents_app.models.fields.JSONTextField(default=dict)),
                ("revision", models.PositiveIntegerField(default=0)),
                ("based_on", models.PositiveIntegerField(default=0)),
                ("created", models.DateTimeField(auto_now_add=True)),
                ("updated", models.DateTimeField(auto_now=True)),
                ("deleted", models.DateTimeField(blank=True, null=True)),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("deleted", None)), fields=("name",), name="one_team_per_name"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="SharedValue",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("person", models.CharField(blank=True, max_length=100)),
                ("key", models.TextField()),
                ("digest", models.CharField(max_length=64)),
                ("value", agents_app.models.fields.JSONTextField()),
                (
                    "team",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="shared_values",
                        to="agents_app.team",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Memory",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("person", models.CharField(blank=True, max_length=100)),
                ("delegate", models.CharField(max_length=64)),
                ("request", models.TextField()),
                ("answer", models.TextField()),
                (
                    "session",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="memories",
                        to="agents_app.session",
                    ),
                ),
                (
                    "team",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="memories",
                        to="agents_app.team",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Agent",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("position", models.PositiveIntegerField()),
                ("name", models.CharField(max_length=64)),
                ("title", models.CharField(blank=True, max_length=200)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("llm", "Llm"),
                            ("sequential", "Sequential"),
                            ("parallel", "Parallel"),
                            ("loop", "Loop"),
                            ("switch", "Switch"),
                            ("tool", "Tool"),
                            ("managed", "Managed"),
                            ("a2a", "A2A"),
                        ],
                        default="llm",
                        max_length=20,
                    ),
                ),
                (
                    "mode",
                    models.CharField(
                        blank=True,
                        choices=[("chat", "Chat"), ("task", "Task"), ("single_turn", "Single Turn")],
                        max_length=20,
                    ),
                ),
                ("description", models.TextField(blank=True)),
                ("model", models.CharField(blank=True, max_length=200)),
                ("instruction", models.TextField(blank=True)),
                ("settings", agents_app.models.fields.JSONTextField(default=dict)),
                ("shelved", agents_app.models.fields.JSONTextField(default=dict)),
                ("unapplied", agents_app.models.fields.JSONTextField(default=dict)),
                (
                    "team",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="agents",
                        to="agents_app.team",
                    ),
                ),
            ],
            options={
                "ordering": ["position"],
            },
        ),
        migrations.CreateModel(
            name="TeamVersion",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.PositiveIntegerField(blank=True, null=True)),
                ("document", agents_app.models.fields.JSONTextField()),
                ("created", models.DateTimeField(auto_now_add=True)),
                (
                    "team",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="versions",
                        to="agents_app.team",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="session",
            name="version",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="sessions",
                to="agents_app.teamversion",
            ),
        ),
        migrations.CreateModel(
            name="Cancellation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("session", models.UUIDField()),
                ("agent", models.CharField(max_length=64)),
                ("handle", agents_app.models.fields.JSONTextField(default=dict)),
                (
                    "version",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="agents_app.teamversion",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Token",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100)),
                ("digest", models.CharField(editable=False, max_length=64, unique=True)),
                ("ending", models.CharField(editable=False, max_length=4)),
                ("created", models.DateTimeField(auto_now_add=True)),
                ("last_used", models.DateTimeField(editable=False, null=True)),
                (
                    "person",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="tokens",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ["-created"],
            },
        ),
        migrations.CreateModel(
            name="Tool",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("sealed_headers", models.TextField(blank=True, editable=False)),
                ("name", models.CharField(max_length=64, unique=True)),
                ("definition", agents_app.models.fields.JSONTextField()),
                ("is_limited", models.BooleanField(default=False)),
                (
                    "people",
                    models.ManyToManyField(blank=True, related_name="tools", to=settings.AUTH_USER_MODEL),
                ),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="TriggerTest",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("should", models.TextField(blank=True)),
                ("should_not", models.TextField(blank=True)),
                ("model", models.CharField(blank=True, max_length=200)),
                ("chooser", models.CharField(blank=True, max_length=100)),
                ("results", agents_app.models.fields.JSONTextField(default=list)),
                ("description", models.TextField(blank=True)),
                ("ran", models.DateTimeField(blank=True, null=True)),
                (
                    "agent",
                    models.OneToOneField(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="agents_app.agent",
                    ),
                ),
                (
                    "skill",
                    models.OneToOneField(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="agents_app.skill",
                    ),
                ),
            ],
        ),
        migrations.AddConstraint(
            model_name="skillversion",
            constraint=models.UniqueConstraint(
                fields=("skill", "number"), name="one_skill_version_per_number"
            ),
        ),
        migrations.AddConstraint(
            model_name="skillfile",
            constraint=models.UniqueConstraint(fields=("version", "path"), name="one_file_per_path"),
        ),
        migrations.AddConstraint(
            model_name="sharedvalue",
            constraint=models.UniqueConstraint(fields=("team", "person", "digest"), name="one_value_per_key"),
        ),
        migrations.AddConstraint(
            model_name="agent",
            constraint=models.UniqueConstraint(fields=("team", "name"), name="one_agent_per_name"),
        ),
        migrations.AddConstraint(
            model_name="teamversion",
            constraint=models.UniqueConstraint(fields=("team", "number"), name="one_version_per_number"),
        ),
        migrations.AddIndex(
            model_name="session",
            index=models.Index(fields=["status", "updated"], name="sessions_by_status"),
        ),
        migrations.AddIndex(
            model_name="session",
            index=models.Index(
                condition=models.Q(("pending_count__gt", 0)), fields=["updated"], name="sessions_that_ask"
            ),
        ),
    ]
