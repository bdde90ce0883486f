import uuid

import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import agents_app.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("agents_app", "0006_slugs"),
    ]

    operations = [
        migrations.CreateModel(
            name="CaseBlob",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("uuid", models.UUIDField(default=uuid.uuid4)),
                ("type", models.CharField(max_length=32)),
                ("payload", agents_app.models.fields.JSONTextField()),
                ("created", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                ("due", models.DateTimeField(default=django.utils.timezone.now, null=True)),
                ("failures", models.PositiveSmallIntegerField(default=0)),
                ("attempts", agents_app.models.fields.JSONTextField(default=list)),
            ],
        ),
        migrations.CreateModel(
            name="ExperimentBlob",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Extraction",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("type", models.CharField(max_length=100)),
                ("pages", agents_app.models.fields.JSONTextField(default=list)),
                ("error_code", models.CharField(blank=True, max_length=32)),
                ("error", models.TextField(blank=True)),
            ],
        ),
        migrations.CreateModel(
            name="IdempotencyKey",
            fields=[
                ("digest", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("answer", agents_app.models.fields.JSONTextField()),
                ("created", models.DateTimeField(auto_now_add=True, db_index=True)),
            ],
        ),
        migrations.CreateModel(
            name="Publication",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("is_rollback", models.BooleanField(default=False)),
                ("by", models.CharField(blank=True, max_length=150)),
                ("created", models.DateTimeField(auto_now_add=True)),
            ],
            options={
                "ordering": ["-pk"],
            },
        ),
        migrations.CreateModel(
            name="Schedule",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("cron", models.CharField(max_length=200)),
                ("timezone", models.CharField(max_length=200)),
                ("message", models.TextField()),
                ("next_time", models.DateTimeField(blank=True, db_index=True, null=True)),
            ],
            options={
                "ordering": ["pk"],
            },
        ),
        migrations.CreateModel(
            name="ScheduleRun",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("due", models.DateTimeField(blank=True, null=True)),
                ("created", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "outcome",
                    models.CharField(
                        choices=[("started", "Started"), ("skipped", "Skipped"), ("failed", "Failed")],
                        max_length=16,
                    ),
                ),
                ("reason", models.TextField(blank=True)),
                ("count", models.PositiveIntegerField(default=1)),
            ],
            options={
                "ordering": ["-pk"],
            },
        ),
        migrations.CreateModel(
            name="SessionBlob",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("size", models.PositiveIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="SkillIndex",
            fields=[
                ("key", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("skill_name", models.CharField(max_length=64)),
                ("skill_hash", models.CharField(max_length=64)),
                ("files", models.PositiveIntegerField()),
                ("files_read", models.PositiveIntegerField(default=0)),
                ("pages", models.PositiveIntegerField(default=0)),
                ("problems", agents_app.models.fields.JSONTextField(default=list)),
                ("created", models.DateTimeField(auto_now_add=True)),
                ("finished", models.DateTimeField(blank=True, db_index=True, null=True)),
                ("lease_owner", models.UUIDField(blank=True, null=True)),
                ("lease_until", models.DateTimeField(blank=True, null=True)),
            ],
        ),
        migrations.CreateModel(
            name="SkillIndexPart",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.PositiveIntegerField()),
                ("data", models.BinaryField()),
            ],
        ),
        migrations.CreateModel(
            name="TranscriptDigest",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.CharField(max_length=64)),
                ("seq", models.PositiveIntegerField()),
                ("is_logged", models.BooleanField()),
            ],
        ),
        migrations.CreateModel(
            name="Webhook",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("url", models.CharField(max_length=2000)),
                ("events", agents_app.models.fields.JSONTextField(default=list)),
                ("is_enabled", models.BooleanField(default=True)),
                ("sealed", models.TextField(editable=False)),
                ("site", models.TextField()),
                ("created", models.DateTimeField(auto_now_add=True)),
            ],
            options={
                "ordering": ["pk"],
            },
        ),
        migrations.RemoveConstraint(
            model_name="sharedvalue",
            name="one_value_per_key",
        ),
        migrations.AddField(
            model_name="memory",
            name="end_user",
            field=models.CharField(blank=True, db_default="", default="", max_length=256),
        ),
        migrations.AddField(
            model_name="session",
            name="end_user",
            field=models.CharField(blank=True, db_default="", default="", max_length=256),
        ),
        migrations.AddField(
            model_name="session",
            name="is_anonymous",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="session",
            name="is_chat",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="session",
            name="metadata",
            field=agents_app.models.fields.JSONTextField(db_default={}, default=dict),
        ),
        migrations.AddField(
            model_name="session",
            name="token",
            field=models.ForeignKey(
                blank=True,
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="sessions",
                to="agents_app.token",
            ),
        ),
        migrations.AddField(
            model_name="session",
            name="user_title",
            field=models.CharField(blank=True, db_default="", default="", max_length=200),
        ),
        migrations.AddField(
            model_name="sessionfigures",
            name="user",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="sharedvalue",
            name="end_user",
            field=models.CharField(blank=True, db_default="", default="", max_length=256),
        ),
        migrations.AddField(
            model_name="team",
            name="published",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="agents_app.teamversion",
            ),
        ),
        migrations.AddField(
            model_name="team",
            name="required_evals",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="agents_app.evalset",
            ),
        ),
        migrations.AddField(
            model_name="token",
            name="is_run_only",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="token",
            name="teams",
            field=models.ManyToManyField(blank=True, related_name="tokens", to="agents_app.team"),
        ),
        migrations.AlterField(
            model_name="person",
            name="role",
            field=models.PositiveSmallIntegerField(
                choices=[
                    (5, "Chat user"),
                    (1, "Viewer"),
                    (4, "Approver"),
                    (2, "Builder"),
                    (3, "Administrator"),
                ],
                default=2,
            ),
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(fields=["team", "person", "end_user"], name="memories_by_user"),
        ),
        migrations.AddIndex(
            model_name="session",
            index=models.Index(fields=["end_user"], name="sessions_by_end_user"),
        ),
        migrations.AddIndex(
            model_name="session",
            index=models.Index(
                condition=models.Q(("token__isnull", False)),
                fields=["token", "updated"],
                name="sessions_of_token",
            ),
        ),
        migrations.AddIndex(
            model_name="session",
            index=models.Index(
                condition=models.Q(("is_chat", True)), fields=["owner", "updated"], name="sessions_in_chat"
            ),
        ),
        migrations.AddIndex(
            model_name="sessionfigures",
            index=models.Index(
                condition=models.Q(("user__isnull", False)),
                fields=["team", "started", "user"],
                name="figures_by_user",
            ),
        ),
        migrations.AddConstraint(
            model_name="sharedvalue",
            constraint=models.UniqueConstraint(
                fields=("team", "person", "end_user", "digest"), name="one_value_per_key"
            ),
        ),
        migrations.AddField(
            model_name="caseblob",
            name="blob",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="+", to="agents_app.blob"
            ),
        ),
        migrations.AddField(
            model_name="caseblob",
            name="case",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="blobs",
                to="agents_app.evalcase",
            ),
        ),
        migrations.AddField(
            model_name="delivery",
            name="session",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="deliveries",
                to="agents_app.session",
            ),
        ),
        migrations.AddField(
            model_name="experimentblob",
            name="blob",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="+", to="agents_app.blob"
            ),
        ),
        migrations.AddField(
            model_name="experimentblob",
            name="experiment",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="+", to="agents_app.experiment"
            ),
        ),
        migrations.AddField(
            model_name="extraction",
            name="blob",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="extractions",
                to="agents_app.blob",
            ),
        ),
        migrations.AddField(
            model_name="idempotencykey",
            name="session",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="idempotency_keys",
                to="agents_app.session",
            ),
        ),
        migrations.AddField(
            model_name="publication",
            name="team",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="publications", to="agents_app.team"
            ),
        ),
        migrations.AddField(
            model_name="publication",
            name="version",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="agents_app.teamversion",
            ),
        ),
        migrations.AddField(
            model_name="schedule",
            name="team",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="schedules", to="agents_app.team"
            ),
        ),
        migrations.AddField(
            model_name="schedulerun",
            name="schedule",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="runs", to="agents_app.schedule"
            ),
        ),
        migrations.AddField(
            model_name="schedulerun",
            name="session",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="schedule_runs",
                to="agents_app.session",
            ),
        ),
        migrations.AddField(
            model_name="sessionblob",
            name="blob",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="+", to="agents_app.blob"
            ),
        ),
        migrations.AddField(
            model_name="sessionblob",
            name="session",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="blobs",
                to="agents_app.session",
            ),
        ),
        migrations.AddField(
            model_name="skillindexpart",
            name="index",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="parts", to="agents_app.skillindex"
            ),
        ),
        migrations.AddField(
            model_name="transcriptdigest",
            name="session",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="digests", to="agents_app.session"
            ),
        ),
        migrations.AddField(
            model_name="webhook",
            name="team",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="webhooks",
                to="agents_app.team",
            ),
        ),
        migrations.AddField(
            model_name="delivery",
            name="webhook",
            field=models.ForeignKey(
                db_constraint=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="deliveries",
                to="agents_app.webhook",
            ),
        ),
        migrations.AddConstraint(
            model_name="caseblob",
            constraint=models.UniqueConstraint(fields=("case", "blob"), name="one_blob_per_case"),
        ),
        migrations.AddConstraint(
            model_name="extraction",
            constraint=models.UniqueConstraint(fields=("blob", "type"), name="one_extraction_per_type"),
        ),
        migrations.AddConstraint(
            model_name="sessionblob",
            constraint=models.UniqueConstraint(fields=("session", "blob"), name="one_blob_per_session"),
        ),
        migrations.AddConstraint(
            model_name="skillindexpart",
            constraint=models.UniqueConstraint(fields=("index", "number"), name="one_index_part_per_number"),
        ),
        migrations.AddIndex(
            model_name="transcriptdigest",
            index=models.Index(fields=["digest"], name="sessions_by_transcript"),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(
                condition=models.Q(("due__isnull", False)), fields=["webhook", "due"], name="deliveries_due"
            ),
        ),
    ]
